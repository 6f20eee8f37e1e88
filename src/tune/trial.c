#include "tune/trial.h"

#include "base/numbers.h"
#include "native/wait.h"
#include "ops/experts.h"
#include "platform/platform.h"

#include <math.h>

enum {
    BEYOND_CACHES = 128 << 20, // bytes of weights that a stage goes through before it meets any again
    SEED_COLUMNS = 256,
    SEED_ROWS = 67,
    FEW_TOKENS = 64,
    ROUTINGS = 8,
    MAX_DISPATCHES = 1000,
};

const char *const stage_names[STAGE_COUNT] = {"q, k and v", "attention", "output", "gate and up", "down", "experts"};

bool layer_has(const layer_shape *shape, layer_stage stage) {
    return stage < STAGE_GATE_UP || (stage == STAGE_EXPERTS) == (shape->experts > 0);
}

// ---- Weights ----

// A few random blocks, over and over.
static const uint8_t *random_matrix(check *c, const quant_format *format, uint64_t values) {
    float *decoded = NULL;
    const gnl_tensor *seed = check_weights(c, format, SEED_COLUMNS, SEED_ROWS, &decoded);
    const uint8_t *seed_bytes = seed ? check_download(c, seed->memory) : NULL;
    uint8_t *matrix = check_array(c, (size_t)quant_gpu_bytes(format, values), 1);
    if (!seed_bytes || !matrix)
        return NULL;
    quant_write_codebook(format, matrix);
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++) {
        uint64_t run = (uint64_t)SEED_COLUMNS * SEED_ROWS / format->block_values * format->plane_bytes[p];
        const uint8_t *plane = seed_bytes + quant_plane_offset(format, (uint64_t)SEED_COLUMNS * SEED_ROWS, p);
        uint64_t end = quant_plane_offset(format, values, p + 1);
        for (uint64_t at = quant_plane_offset(format, values, p); at < end; at += run)
            memcpy(matrix + at, plane, (size_t)MIN(run, end - at));
    }
    return matrix;
}

static void upload_matrices(check *c, random_layer *layer, layer_stage stage, uint64_t values, uint32_t count) {
    gnl_error *error = &c->graph.error;
    const quant_format *format = stage == STAGE_ATTENTION ? quant_find("F16") : layer->shape.format;
    gpu_range *matrices = layer->matrices[stage];
    const uint8_t *bytes = matrices[count - 1].buffer ? NULL : random_matrix(c, format, values);
    for (uint32_t i = 0; bytes && i < count && check_is_fine(c); i++) {
        gpu_range *matrix = &matrices[i];
        matrix->bytes = quant_gpu_bytes(format, values);
        if (!matrix->buffer && (matrix->buffer = gpu_buffer_create(c->device, matrix->bytes, error)) &&
            gpu_write(c->device, *matrix, bytes, error) && gpu_submit(c->device, &(gpu_work){0}, error))
            wait_until_idle(c->device, error);
    }
}

void random_layer_free(random_layer *layer) {
    for (size_t stage = 0; stage < STAGE_COUNT; stage++)
        for (size_t i = 0; i < LAYER_MAX_MATRICES; i++)
            gpu_buffer_free(layer->device, layer->matrices[stage][i].buffer);
    memset(layer->matrices, 0, sizeof layer->matrices);
}

// ---- Stages ----

// How many of `wanted` parts of `values` values fit in a binding, as in the first part of a model's matrix.
static uint32_t fitting(const trial *t, const quant_format *format, uint32_t wanted, uint64_t values) {
    while (wanted > 1 && quant_gpu_bytes(format, wanted * values) > t->run.graph.caps.max_binding_bytes)
        wanted = CEIL_DIV(wanted, 2);
    return wanted;
}

static bool waits_for_memory(const trial *t, uint32_t tokens) {
    return tokens <= FEW_TOKENS && gpu_capabilities(t->run.device)->pace != GPU_CPU;
}

// For a stage that reads `each` matrices of `bytes`.
static uint32_t count_repeats(const trial *t, uint32_t tokens, uint32_t each, uint64_t bytes) {
    uint64_t enough = MIN(CEIL_DIV(BEYOND_CACHES, each * bytes), LAYER_MAX_MATRICES / each);
    return waits_for_memory(t, tokens) ? (uint32_t)enough : 1;
}

static gnl_tensor *random_rows(check *c, uint32_t width, uint32_t count) {
    return check_floats(c, check_random(c, (size_t)width * count, 1), SHAPE(width, count));
}

static gnl_tensor *count_up(check *c, uint32_t first, uint32_t rows) {
    uint32_t *numbers = check_array(c, rows, sizeof *numbers);
    for (uint32_t i = 0; numbers && i < rows; i++)
        numbers[i] = first + i;
    return check_indices(c, numbers, rows);
}

static gnl_tensor *normed(gnl_tensor *x, gnl_tensor *weight) {
    return gnl_mul(op_rms_norm(x, 1e-5F), weight);
}

static void add_products(trial *t, random_layer *layer, layer_stage stage, uint32_t tokens) {
    const layer_shape *s = &layer->shape;
    const uint32_t sizes[][2] = {[STAGE_QKV] = {s->width, (s->heads + 2 * s->key_heads) * s->head_size},
                                 [STAGE_OUTPUT] = {s->heads * s->head_size, s->width},
                                 [STAGE_GATE_UP] = {s->width, s->hidden},
                                 [STAGE_DOWN] = {s->hidden, s->width}};
    check *c = &t->run;
    uint32_t columns = sizes[stage][0], each = stage == STAGE_GATE_UP ? 2 : 1;
    uint32_t rows = 32 * fitting(t, s->format, CEIL_DIV(sizes[stage][1], 32), 32 * (uint64_t)columns);
    uint64_t values = (uint64_t)columns * rows, bytes = each * quant_gpu_bytes(s->format, values);
    t->repeats = count_repeats(t, tokens, each, bytes / each);
    t->bytes = (double)bytes;
    t->operations = 2.0 * (double)values * each * tokens;
    upload_matrices(c, layer, stage, values, t->repeats * each);

    c->seed = 1;
    gnl_tensor *x = random_rows(c, columns, tokens), *norm_weight = random_rows(c, columns, 1);
    gnl_tensor *residual = random_rows(c, rows, tokens), *numbers = count_up(c, 0, tokens);
    bool on_tensor_cores = gpu_uses_tensor_cores(&c->graph.caps) && tokens > 16;
    bool rounded = each == 2 && !on_tensor_cores && s->format->integer && c->graph.caps.packed_dot &&
                   c->graph.caps.kind != GPU_CPU;
    t->result = graph_external(&c->graph, rounded ? TENSOR_Q8 : TENSOR_F32, SHAPE(rows, tokens),
                               check_memory(c, NULL, sizeof(float) * rows * tokens));
    const gpu_range *matrices = layer->matrices[MIN((unsigned)stage, STAGE_DOWN)];
    for (uint32_t i = 0; i < t->repeats; i++, matrices += each) {
        gnl_tensor *input = stage == STAGE_QKV || stage == STAGE_GATE_UP ? normed(x, norm_weight) : x;
        gnl_tensor *y = op_matmul(graph_weights(&c->graph, s->format, SHAPE(columns, rows), matrices[0]), input);
        if (each == 2) {
            y = gnl_silu(y);
            y = gnl_mul(y, op_matmul(graph_weights(&c->graph, s->format, SHAPE(columns, rows), matrices[1]), input));
        }
        op_set_rows(t->result, input == x ? gnl_add(y, residual) : y, numbers);
    }
}

static void add_experts(trial *t, random_layer *layer, uint32_t tokens) {
    const layer_shape *s = &layer->shape;
    check *c = &t->run;
    uint64_t values = (uint64_t)s->width * s->hidden;
    uint32_t count = fitting(t, s->format, s->experts, values);
    double share = (double)s->chosen / s->experts;
    t->repeats = waits_for_memory(t, tokens) ? ROUTINGS : 1;
    t->bytes = 3.0 * (double)quant_gpu_bytes(s->format, values) * count * (1 - pow(1 - share, tokens));
    t->operations = 6.0 * (double)values * count * share * tokens;
    upload_matrices(c, layer, STAGE_EXPERTS, count * values, 3);

    c->seed = 1;
    const gpu_range *matrices = layer->matrices[STAGE_EXPERTS];
    gnl_tensor *gate = graph_weights(&c->graph, s->format, SHAPE(s->width, count * s->hidden), matrices[0]);
    gnl_tensor *up = graph_weights(&c->graph, s->format, SHAPE(s->width, count * s->hidden), matrices[1]);
    gnl_tensor *down = graph_weights(&c->graph, s->format, SHAPE(s->hidden, count * s->width), matrices[2]);
    gnl_tensor *x = random_rows(c, s->width, tokens), *norm_weight = random_rows(c, s->width, 1);
    gnl_tensor *logits = random_rows(c, s->experts, tokens * t->repeats), *positions = count_up(c, 0, tokens);
    t->result = check_floats(c, NULL, SHAPE(s->width, tokens));
    for (uint32_t i = 0; i < t->repeats; i++) {
        gnl_tensor *input = normed(x, norm_weight);
        routing route = op_route(gnl_slice(logits, 1, i * tokens, tokens), positions,
                                 (routing_desc){s->chosen, true, .count = count});
        gnl_tensor *gated = op_experts_in(gate, input, &route);
        gnl_tensor *hidden = op_experts_glu(gated, op_experts_in(up, input, &route), NULL, &route, (expert_glu){0});
        gnl_copy(t->result, gnl_add(op_experts_out(down, hidden, NULL, &route), x));
    }
}

static void add_attention(trial *t, random_layer *layer, layer_load load) {
    const layer_shape *s = &layer->shape;
    const quant_format *f16 = quant_find("F16");
    check *c = &t->run;
    uint32_t width = s->heads * s->head_size, cache_width = s->key_heads * s->head_size;
    uint32_t most = fitting(t, f16, MAX(load.depth, LAYER_MAX_DEPTH), cache_width),
             depth = MIN(MAX(load.depth, load.tokens), most);
    bool apart = load.tokens <= FEW_TOKENS;
    t->repeats = count_repeats(t, load.tokens, 2, quant_gpu_bytes(f16, (uint64_t)most * cache_width));
    t->bytes = 4.0 * depth * cache_width;
    t->operations = 4.0 * width * load.tokens * (depth - load.tokens / 2.0);
    upload_matrices(c, layer, STAGE_ATTENTION, (uint64_t)most * cache_width, 2 * t->repeats);

    c->seed = 1;
    gnl_tensor *queries = random_rows(c, width, load.tokens);
    gnl_tensor *positions = count_up(c, depth - MIN(load.tokens, depth), load.tokens);
    t->result = check_floats(c, NULL, SHAPE(width, load.tokens));
    for (size_t i = 0; i < t->repeats; i++) {
        const gpu_range *caches = &layer->matrices[STAGE_ATTENTION][2 * i];
        gnl_tensor *keys = graph_external(&c->graph, TENSOR_F16, SHAPE(cache_width, depth), caches[0]);
        gnl_tensor *values = graph_external(&c->graph, TENSOR_F16, SHAPE(cache_width, depth), caches[1]);
        attention_desc desc = {.head_size = s->head_size, .scale = 0.1F, .apart = apart};
        gnl_copy(t->result, op_attention(queries, keys, values, positions, desc));
    }
}

void trial_begin(trial *t, random_layer *layer, const gpu_caps *caps, layer_stage stage, layer_load load) {
    uint32_t tokens = load.tokens;
    *t = (trial){.run = check_begin(&(check_suite){.device = layer->device, .caps = *caps}), .rounds = 1};
    if (stage == STAGE_EXPERTS)
        add_experts(t, layer, tokens);
    else if (stage == STAGE_ATTENTION)
        add_attention(t, layer, load);
    else
        add_products(t, layer, stage, tokens);
    check_run(&t->run, tokens);
    if (check_is_fine(&t->run) && replay_add(&t->queue, t->run.plan, tokens, &t->run.graph.error))
        t->first_timed = strcmp(t->queue.notes[0].step->label, "quantize") == 0 ||
                         strcmp(t->queue.notes[0].step->label, "interleave") == 0;
}

// ---- Measuring ----

// One submit of the plan, `rounds` times over. A GPU starts only once it is submitted, so the clock does too.
static double time_rounds(trial *t, uint32_t rounds) {
    check *c = &t->run;
    size_t each = t->queue.count - t->first_timed;
    gpu_dispatch *dispatches = check_array(c, rounds * each, sizeof *dispatches);
    if (!dispatches)
        return INFINITY;
    for (size_t i = 0; i < rounds * each; i++)
        dispatches[i] = t->queue.dispatches[t->first_timed + i % each];
    double before = platform_seconds();
    if (!gpu_submit(c->device, &(gpu_work){.dispatches = dispatches, .dispatch_count = rounds * each}, &c->graph.error))
        return INFINITY;
    // A CPU adapter may do the work before it lets the submit return.
    double start = gpu_capabilities(c->device)->pace == GPU_CPU ? before : platform_seconds();
    return wait_until_idle(c->device, &c->graph.error) ? platform_seconds() - start : INFINITY;
}

double trial_time(trial *t, double duration) {
    double seconds = time_rounds(t, t->rounds);
    while (seconds < duration && t->rounds * t->queue.count < MAX_DISPATCHES) {
        t->rounds = (uint32_t)ceil(t->rounds * fmin(1.25 * duration / seconds, 16));
        seconds = time_rounds(t, t->rounds);
    }
    return seconds / t->rounds / t->repeats;
}

bool trial_is_same(const trial *a, const trial *b) {
    bool same = a->queue.count == b->queue.count;
    for (size_t i = 0; same && i < a->queue.count; i++)
        same = a->queue.dispatches[i].pipeline == b->queue.dispatches[i].pipeline;
    return same;
}

static const float *download_result(trial *t) {
    const void *memory = check_is_fine(&t->run) ? check_download(&t->run, t->result->memory) : NULL;
    if (!memory || t->result->type == TENSOR_F32)
        return memory;
    size_t columns = t->result->shape[0], count = columns * t->result->shape[1];
    float *values = check_array(&t->run, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        const int8_t *row = (const int8_t *)memory + i / columns * tensor_q8_row_bytes(t->result->shape[0]);
        size_t block = i % columns / 32, place = i % 32 / 16 * (columns / 2) + block * 16 + i % 16;
        memcpy(&values[i], row + columns + block * sizeof(float), sizeof(float));
        values[i] *= (float)row[place];
    }
    return values;
}

void trial_compare(trial *t, trial *other) {
    const float *got = download_result(t), *expected = download_result(other);
    if (!expected)
        (void)GRAPH_FAIL(&t->run.graph, other->run.graph.error.status, "%s", other->run.graph.error.message);
    else if (got)
        check_compare(&t->run, got, expected, (size_t)t->result->shape[0] * t->result->shape[1],
                      3 * CHECK_BYTE_TOLERANCE);
}

void trial_end(trial *t) {
    replay_free(&t->queue);
    check_end(&(check_suite){0}, &t->run, "trial");
}
