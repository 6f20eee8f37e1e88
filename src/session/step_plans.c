#include "session/step_plans.h"

#include "session/step_inputs.h"

// Tensor cores need their tiles cut to fit the rows, or most of the GPU stands idle.
enum { TENSOR_CORE_SMALL_BATCH = 128 };

bool runner_takes_riders(const runner *r) {
    return r->slots > 1 && !r->cache.recurrent && r->batch > RUNNER_SMALL_BATCH && r->batch >= 2 * r->slots;
}

static bool has_riders(const runner *r, step_plan shape) {
    return shape.kind == PLAN_CHUNK && shape.rows > RUNNER_SMALL_BATCH && runner_takes_riders(r);
}

step_plan plan_for_chunk(const runner *r, uint32_t rows, bool riders) {
    uint32_t most = r->batch;
    if (rows <= RUNNER_SMALL_BATCH && !riders)
        most = RUNNER_SMALL_BATCH;
    else if (rows <= TENSOR_CORE_SMALL_BATCH && gpu_uses_tensor_cores(&r->model->declared.caps))
        most = TENSOR_CORE_SMALL_BATCH;
    else if (rows <= RUNNER_MEDIUM_BATCH)
        most = RUNNER_MEDIUM_BATCH;
    return (step_plan){.kind = PLAN_CHUNK, .rows = MIN(most, r->batch)};
}

step_plan plan_for_spans(const runner *r, uint32_t rows, bool riders) {
    step_plan shape = plan_for_chunk(r, rows, riders);
    shape.rows = rows > r->batch ? r->span_batch : shape.rows;
    shape.spans = true;
    return shape;
}

// A CPU adapter gains nothing from more plans, and is slow to compile them.
step_plan plan_for_rows(const runner *r, uint32_t rows, uint32_t depth) {
    bool cpu = r->model->declared.caps.kind == GPU_CPU;
    uint32_t most = cpu && rows > 1 ? r->rows : MIN(power_of_two_above(rows), r->rows);
    return (step_plan){.kind = PLAN_ROWS, .rows = most, .short_cache = !cpu && depth <= ATTENTION_SHORT_CACHE};
}

// One token over a plain cache needs nothing from the host, unless LongRoPE asks for the text's length, or a picture
// has shifted M-RoPE's positions.
bool plan_reads_the_sampler(const runner *r, step_plan shape) {
    return !r->slot_pages && shape.kind == PLAN_ROWS && shape.rows == 1 && !shape.shifted &&
           !nn_short_rope_length(&r->model->declared);
}

// ---- Graphs ----

static uint32_t logit_rows(const runner *r, step_plan shape) {
    if (shape.kind != PLAN_CHUNK)
        return shape.rows;
    return has_riders(r, shape) ? r->slots : 1;
}

static void declare_spans(const runner *r, gnl_tensor *const *rows, nn_builder *b) {
    b->places = nn_has_grid_rope(&r->model->declared) ? rows[ROW_GRID_PLACE] : NULL;
    b->spans = (nn_spans){.rows = rows[ROW_SPAN_ROW],
                          .outputs = {r->encoded.buffer, 0, r->encoded.bytes / r->encoded_count},
                          .output_count = r->encoded_count,
                          .attention = r->model->shape.span_attention,
                          .last_keys = rows[ROW_SPAN_LAST_KEY]};
}

static void declare_inputs(const runner *r, step_plan shape, gnl_tensor *inputs, nn_builder *b) {
    if (plan_reads_the_sampler(r, shape)) {
        gnl_tensor *state = graph_external(b->graph, TENSOR_U32, SHAPE(1, 2), r->sampler.state);
        b->tokens = gnl_slice(state, 1, offsetof(sampler_state, token) / 4, 1);
        b->positions = gnl_slice(state, 1, offsetof(sampler_state, position) / 4, 1);
        b->indices = b->cache_rows = b->last_keys = b->positions;
        return;
    }
    gnl_tensor *rows[ROW_FIELDS], *outputs[OUTPUT_FIELDS];
    for (row_field field = 0; field < ROW_FIELDS; field++)
        rows[field] = tensor_as_batch(gnl_slice(inputs, 1, row_field_start(r, field, shape.rows), shape.rows));
    b->tokens = rows[ROW_TOKEN];
    b->indices = b->last_keys = rows[ROW_POSITION];
    b->positions = rows[ROW_ROTARY];
    if (shape.spans)
        declare_spans(r, rows, b);
    b->cache_rows = rows[r->slot_pages ? ROW_PLACE : ROW_POSITION];
    b->slots = rows[ROW_SLOT];
    b->lengths = rows[ROW_LENGTH];
    b->apart = shape.kind == PLAN_ROWS && shape.rows > 1;
    if (r->slot_pages) {
        b->pages = gnl_slice(inputs, 1, page_table_start(r), r->slots * r->slot_pages);
        b->slot_pages = r->slot_pages;
    }
    if (shape.kind == PLAN_ROWS || has_riders(r, shape))
        b->tokens = sampler_tokens(&r->sampler, b->tokens, b->slots);
    if (shape.kind != PLAN_CHUNK)
        return;
    for (output_field field = 0; field < OUTPUT_FIELDS; field++)
        outputs[field] = gnl_slice(inputs, 1, output_field_start(r, field), logit_rows(r, shape));
    b->wanted_rows = outputs[OUTPUT_ROW];
    b->wanted_indices = outputs[OUTPUT_POSITION];
    if (has_riders(r, shape))
        b->riders = (nn_riders){.rows = outputs[OUTPUT_RIDER_ROW],
                                .last_keys = outputs[OUTPUT_RIDER_POSITION],
                                .chunk_last_keys = rows[ROW_CHUNK_POSITION],
                                .chunk_slot = gnl_slice(inputs, 1, INPUT_CHUNK_SLOT, 1)};
}

static void build_graph(const runner *r, step_plan shape, gnl_graph *graph) {
    const gnl_model *model = r->model;
    gnl_tensor *logits = graph_external(graph, TENSOR_F32, SHAPE(model->info.vocabulary, logit_rows(r, shape)),
                                        shape.kind == PLAN_ALL_LOGITS ? r->all_logits : r->logits);
    gnl_tensor *inputs = graph_external(graph, TENSOR_U32, SHAPE(1, (uint32_t)r->inputs.bytes / 4), r->inputs);
    nn_builder b = {.graph = graph, .cache = &r->cache, .route = r->route, .depth = r->cache.desc.context};
    if (shape.kind == PLAN_SAMPLE) {
        logits = model->suppressed ? gnl_add(tensor_as_batch(logits), nn_vector(&b, model->suppressed)) : logits;
        sampler_build(&r->sampler, logits, gnl_slice(inputs, 1, output_field_start(r, OUTPUT_TARGET), shape.rows));
        return;
    }
    if (shape.short_cache)
        b.depth = MIN(b.depth, ATTENTION_SHORT_CACHE);
    declare_inputs(r, shape, inputs, &b);
    gnl_copy(logits, model->architecture->forward(&b, model->weights));
}

const plan *runner_plan(runner *r, step_plan shape, gnl_error *error) {
    for (const struct built_plan *built = r->plans; built < r->plans + r->plan_count; built++)
        if (built->shape.kind == shape.kind && built->shape.rows == shape.rows &&
            built->shape.short_cache == shape.short_cache && built->shape.spans == shape.spans &&
            built->shape.shifted == shape.shifted)
            return built->plan;
    gnl_graph graph = {.caps = r->model->declared.caps};
    build_graph(r, shape, &graph);
    plan *made = plan_create(r->model->device, &graph, error);
    graph_free(&graph);
    if (made)
        r->plans[r->plan_count++] = (struct built_plan){shape, made};
    return made;
}

bool runner_build_plans(runner *r, uint32_t longest, gnl_error *error) {
    bool built = true;
    for (uint32_t rows = MIN(r->batch, longest); built && rows > 1; rows--)
        built = runner_plan(r, plan_for_chunk(r, rows, false), error);
    built = built && runner_plan(r, plan_for_sampler(r), error);
    for (uint32_t rows = 1; built && rows <= r->rows; rows++)
        built = runner_plan(r, plan_for_rows(r, rows, 1), error) &&
                runner_plan(r, plan_for_rows(r, rows, r->cache.desc.context), error);
    return built;
}
