// Builds a runner's plans, and queues them with their inputs.
#include "session/runner.h"

#include "base/numbers.h"

// `inputs` holds the index of a chunk's last row, the sampler's seats, these fields for each row of the step's plan,
// and at its end the page table. Being one buffer, they take one binding, and a step takes one write.
enum { INPUT_LAST_ROW = 0, INPUT_SEATS = 4 };
enum { FIELD_TOKEN, FIELD_POSITION, FIELD_PLACE, FIELD_SLOT, FIELD_LENGTH, FIELD_COUNT };

static uint32_t field_start(const runner *r, uint32_t field, uint32_t rows) {
    return INPUT_SEATS + ROUND_UP(r->rows, 4) + field * ROUND_UP(rows, 4);
}

static uint32_t table_start(const runner *r) {
    return field_start(r, FIELD_COUNT, MAX(r->batch, r->rows));
}

size_t runner_input_words(const runner *r) {
    return ROUND_UP(table_start(r) + (size_t)r->slots * r->slot_pages, 4);
}

// ---- Plans ----

static uint32_t rows_of(const runner *r, step_plan kind) {
    switch (kind) {
    case PLAN_SMALL_BATCH:
        return MIN(r->batch, RUNNER_SMALL_BATCH);
    case PLAN_LARGE_BATCH:
        return r->batch;
    case PLAN_ALL_LOGITS:
        return r->logits_batch;
    case PLAN_SAMPLE:
        return r->rows;
    default:
        return MIN(r->rows, 1U << (kind - PLAN_ROWS) / 2);
    }
}

// A CPU adapter gains nothing from more plans, and is slow to compile them.
static step_plan plan_for_rows(const runner *r, uint32_t rows, uint32_t depth) {
    bool cpu = r->model->declared.caps.kind == GPU_CPU;
    step_plan kind = PLAN_ROWS + (cpu || depth > ATTENTION_SHORT_CACHE);
    while (rows_of(r, kind) < (cpu && rows > 1 ? r->rows : rows))
        kind += 2;
    return kind;
}

static gnl_tensor *batched(gnl_tensor *tensor) {
    if (tensor)
        tensor->batched = true;
    return tensor;
}

// One token over a plain cache needs nothing from the host, unless LongRoPE asks for the text's length.
static bool reads_the_sampler(const runner *r, step_plan kind) {
    return !r->slot_pages && kind >= PLAN_ROWS && rows_of(r, kind) == 1 && !nn_short_rope_length(&r->model->declared);
}

static void declare_inputs(const runner *r, step_plan kind, gnl_tensor *inputs, nn_builder *b) {
    uint32_t rows = rows_of(r, kind);
    if (reads_the_sampler(r, kind)) {
        gnl_tensor *state = graph_external(b->graph, TENSOR_U32, SHAPE(1, 2), r->sampler.state);
        b->tokens = gnl_slice(state, 1, offsetof(sampler_state, token) / 4, 1);
        b->positions = gnl_slice(state, 1, offsetof(sampler_state, position) / 4, 1);
        return;
    }
    gnl_tensor **fields[FIELD_COUNT] = {&b->tokens, &b->positions, &b->places, &b->slots, &b->lengths};
    for (uint32_t field = 0; field < FIELD_COUNT; field++)
        *fields[field] = batched(gnl_slice(inputs, 1, field_start(r, field, rows), rows));
    if (r->slot_pages) {
        b->pages = gnl_slice(inputs, 1, table_start(r), r->slots * r->slot_pages);
        b->slot_pages = r->slot_pages;
    }
    if (kind >= PLAN_ROWS) {
        b->tokens = sampler_tokens(&r->sampler, b->tokens, b->slots);
        b->apart = rows > 1;
    } else if (kind != PLAN_ALL_LOGITS) {
        b->wanted_rows = gnl_slice(inputs, 1, INPUT_LAST_ROW, 1);
    }
}

static void build_graph(const runner *r, step_plan kind, gnl_graph *graph) {
    const gnl_model *model = r->model;
    uint32_t rows = kind == PLAN_SMALL_BATCH || kind == PLAN_LARGE_BATCH ? 1 : rows_of(r, kind);
    gnl_tensor *logits = graph_external(graph, TENSOR_F32, SHAPE(model->info.vocabulary, rows),
                                        kind == PLAN_ALL_LOGITS ? r->all_logits : r->logits);
    gnl_tensor *inputs = graph_external(graph, TENSOR_U32, SHAPE(1, (uint32_t)r->inputs.bytes / 4), r->inputs);
    nn_builder b = {.graph = graph, .cache = &r->cache, .route = r->route, .depth = r->cache.desc.context};
    if (kind == PLAN_SAMPLE) {
        logits = model->suppressed ? gnl_add(batched(logits), nn_vector(&b, model->suppressed)) : logits;
        sampler_build(&r->sampler, logits, gnl_slice(inputs, 1, INPUT_SEATS, rows));
        return;
    }
    if (kind >= PLAN_ROWS && (kind - PLAN_ROWS) % 2 == 0)
        b.depth = MIN(b.depth, ATTENTION_SHORT_CACHE);
    declare_inputs(r, kind, inputs, &b);
    gnl_copy(logits, model->architecture->forward(&b, model->weights));
}

static bool build_plan(runner *r, step_plan kind, gnl_error *error) {
    if (!r->plans[kind]) {
        gnl_graph graph = {.caps = r->model->declared.caps};
        build_graph(r, kind, &graph);
        r->plans[kind] = plan_create(r->model->device, &graph, error);
        graph_free(&graph);
    }
    return r->plans[kind] != NULL;
}

bool runner_build_plans(runner *r, uint32_t longest, gnl_error *error) {
    uint32_t chunk = MIN(r->batch, longest);
    bool built = (chunk <= RUNNER_SMALL_BATCH || build_plan(r, PLAN_LARGE_BATCH, error)) &&
                 (chunk == 1 || build_plan(r, PLAN_SMALL_BATCH, error)) && build_plan(r, PLAN_SAMPLE, error);
    for (uint32_t rows = 1; built && rows <= r->rows; rows++)
        built = build_plan(r, plan_for_rows(r, rows, 1), error) &&
                build_plan(r, plan_for_rows(r, rows, r->cache.desc.context), error);
    return built;
}

// ---- Steps ----

static bool write_inputs(const runner *r, size_t first, size_t end, gnl_error *error) {
    const gpu_range range = {r->inputs.buffer, first * sizeof *r->staging, (end - first) * sizeof *r->staging};
    return first == end || gpu_write(r->model->device, range, r->staging + first, error);
}

static bool write_pages(const runner *r, const step_part *part, gnl_error *error) {
    size_t start = table_start(r) + (size_t)part->slot * r->slot_pages, same = 0;
    size_t count = CEIL_DIV(part->position + part->count, ATTENTION_PAGE);
    while (same < count && r->staging[start + same] == part->pages[same])
        same++;
    memcpy(r->staging + start + same, part->pages + same, (count - same) * sizeof *part->pages);
    return write_inputs(r, start + same, start + count, error);
}

static bool write_route(runner *r, const state_route *route, gnl_error *error) {
    if (!r->cache.recurrent || memcmp(&r->route_sent, route, sizeof *route) == 0)
        return true;
    r->route_sent = *route;
    return gpu_write(r->model->device, r->route, route, error);
}

static void set_row(const runner *r, uint32_t rows, uint32_t row, const uint32_t fields[FIELD_COUNT]) {
    for (uint32_t field = 0; field < FIELD_COUNT; field++)
        r->staging[field_start(r, field, rows) + row] = fields[field];
}

static void stage_part(const runner *r, step_plan kind, uint32_t first_row, const step_part *part) {
    uint32_t *seats = r->staging + INPUT_SEATS;
    for (uint32_t i = 0; i < part->count; i++) {
        uint32_t position = part->position + i;
        uint32_t page = r->slot_pages ? part->pages[position / ATTENTION_PAGE] : 0;
        set_row(r, rows_of(r, kind), first_row + i,
                (const uint32_t[]){part->tokens ? (uint32_t)part->tokens[i] : UINT32_MAX, position,
                                   page * ATTENTION_PAGE + position % ATTENTION_PAGE, part->slot,
                                   MAX(part->length, position + 1)});
        if (part->sampling == SAMPLE_GUESSES)
            seats[first_row + i] = sampler_guess_seat(part->slot, i);
    }
    if (part->sampling == SAMPLE_LAST)
        seats[kind >= PLAN_ROWS ? first_row + part->count - 1 : 0] = part->slot;
}

static bool queue_step(runner *r, step_plan kind, const step_part *parts, uint32_t count, gnl_error *error) {
    replay_reset(&r->queue);
    memset(r->staging + INPUT_SEATS, 0xff, r->rows * sizeof *r->staging);
    uint32_t used = 0, rows = rows_of(r, kind);
    for (const step_part *part = parts; part < parts + count; used += part++->count) {
        if (r->slot_pages && !write_pages(r, part, error))
            return false;
        stage_part(r, kind, used, part);
    }
    // Padding has a position that writes no cache row and sees none.
    for (uint32_t row = used; row < rows; row++)
        set_row(r, rows, row, (const uint32_t[]){0, UINT32_MAX, UINT32_MAX, 0, 0});
    r->staging[INPUT_LAST_ROW] = used - 1;
    nn_cache_will_write(&r->cache, parts->position, parts->count);
    if (!build_plan(r, kind, error) || !replay_add(&r->queue, r->plans[kind], used, error) ||
        !write_route(r, &parts->route, error))
        return false;
    if (reads_the_sampler(r, kind)) {
        if (!parts->tokens)
            return true;
        const sampler_state state = {.token = (uint32_t)parts->tokens[0], .position = parts->position};
        const gpu_range start = {r->sampler.state.buffer, 0, offsetof(sampler_state, unused)};
        if (!gpu_write(r->model->device, start, &state, error))
            return false;
    }
    return write_inputs(r, 0, field_start(r, FIELD_COUNT, rows), error);
}

bool runner_queue_rows(runner *r, const step_part *parts, uint32_t count, gnl_error *error) {
    uint32_t rows = 0, depth = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows += parts[i].count;
        depth = MAX(depth, parts[i].position + parts[i].count);
    }
    return queue_step(r, plan_for_rows(r, rows, depth), parts, count, error);
}

bool runner_queue_chunk(runner *r, const step_part *part, gnl_error *error) {
    if (part->count == 1)
        return runner_queue_rows(r, part, 1, error);
    return queue_step(r, part->count <= RUNNER_SMALL_BATCH ? PLAN_SMALL_BATCH : PLAN_LARGE_BATCH, part, 1, error);
}

bool runner_queue_all_logits(runner *r, const step_part *part, gpu_range *logits, gnl_error *error) {
    uint64_t row_bytes = r->model->info.vocabulary * sizeof(float);
    bool many = part->count > 1;
    if (many && !r->all_logits.buffer && !runner_create_range(r, &r->all_logits, r->logits_batch * row_bytes, error))
        return false;
    *logits = (gpu_range){many ? r->all_logits.buffer : r->logits.buffer, 0, part->count * row_bytes};
    return many ? queue_step(r, PLAN_ALL_LOGITS, part, 1, error) : runner_queue_rows(r, part, 1, error);
}

bool runner_add_sampler(runner *r, uint32_t rows, gnl_error *error) {
    return build_plan(r, PLAN_SAMPLE, error) && replay_add(&r->queue, r->plans[PLAN_SAMPLE], rows, error);
}
