#include "check/check.h"

#include "base/half.h"
#include "base/numbers.h"
#include "native/wait.h"

#include <stdarg.h>
#include <stdio.h>

check check_begin(const check_suite *suite) {
    check c = {.device = suite->device, .graph = {.caps = suite->caps}, .seed = 1, .plans_only = suite->plans_only};
    if (suite->stride && suite->cases % suite->stride)
        c.graph.error.status = GNL_ERROR_CANCELLED;
    return c;
}

void check_end(check_suite *suite, check *c, const char *format, ...) {
    char name[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    bool ran = c->graph.error.status != GNL_ERROR_CANCELLED;
    suite->cases++;
    suite->failures += ran && !check_is_fine(c);
    if (ran && suite->report)
        suite->report(suite->user, name, check_is_fine(c), c->worst, c->graph.error.message);
    plan_free(c->plan);
    for (size_t i = 0; i < c->buffer_count; i++)
        gpu_buffer_free(c->device, c->buffers[i]);
    graph_free(&c->graph);
}

void *check_array(check *c, size_t count, size_t size) {
    void *array = check_is_fine(c) ? arena_alloc(&c->graph.memory, count, size) : NULL;
    return array ? array : GRAPH_FAIL(&c->graph, GNL_ERROR_MEMORY, "out of host memory");
}

uint32_t check_random_bits(check *c) {
    c->seed = c->seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(c->seed >> 32);
}

float *check_random(check *c, size_t count, float size) {
    float *values = check_array(c, count, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = ((float)(check_random_bits(c) >> 8) * 0x1p-23F - 1) * size;
    return values;
}

gpu_range check_memory(check *c, const void *bytes, uint64_t size) {
    gpu_range memory = {.bytes = ROUND_UP(size, 16)};
    if (c->buffer_count == CHECK_MAX_BUFFERS)
        (void)GRAPH_FAIL(&c->graph, GNL_ERROR_LIMIT, "a check has too many buffers");
    if (!check_is_fine(c) || !(memory.buffer = gpu_buffer_create(c->device, memory.bytes, &c->graph.error)))
        return memory;
    c->buffers[c->buffer_count++] = memory.buffer;
    if (bytes)
        gpu_write(c->device, (gpu_range){memory.buffer, 0, size}, bytes, &c->graph.error);
    return memory;
}

static size_t elements_of(tensor_shape shape) {
    size_t count = 1;
    for (int axis = 0; axis < 4; axis++)
        count *= MAX(shape.sizes[axis], 1);
    return count;
}

gnl_tensor *check_floats(check *c, const float *values, tensor_shape shape) {
    return graph_external(&c->graph, TENSOR_F32, shape, check_memory(c, values, elements_of(shape) * sizeof *values));
}

gnl_tensor *check_halves(check *c, float *values, tensor_shape shape) {
    size_t count = elements_of(shape), padded = ROUND_UP(count, 2);
    uint16_t *halves = check_array(c, padded, sizeof *halves);
    for (size_t i = 0; halves && i < count && !c->plans_only; i++) {
        halves[i] = half_from_float(values[i]);
        values[i] = half_to_float(halves[i]);
    }
    return graph_external(&c->graph, TENSOR_F16, shape, check_memory(c, halves, padded * sizeof *halves));
}

gnl_tensor *check_indices(check *c, const uint32_t *values, uint32_t count) {
    return graph_external(&c->graph, TENSOR_U32, SHAPE(1, count), check_memory(c, values, count * sizeof *values));
}

static gnl_tensor *upload_blocks(check *c, const quant_format *format, const uint8_t *blocks, tensor_shape shape) {
    size_t values = elements_of(shape), bytes = (size_t)quant_gpu_bytes(format, values);
    uint8_t *packed = check_array(c, bytes, 1), *planes[QUANT_MAX_PLANES];
    if (!packed)
        return NULL;
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        planes[p] = packed + quant_plane_offset(format, values, p);
    quant_write_codebook(format, packed);
    quant_repack(format, blocks, values, planes);
    return graph_weights(&c->graph, format, shape, check_memory(c, packed, bytes));
}

// Any bits at all, as long as they decode to values of about this size.
static void random_block(check *c, const quant_format *format, float size, uint8_t *block, float *values) {
    for (bool usable = false; !usable;) {
        for (uint32_t i = 0; i < format->block_bytes; i++)
            block[i] = (uint8_t)check_random_bits(c);
        format->decode(block, values);
        bool small = true, telling = false;
        for (uint32_t i = 0; i < format->block_values; i++) {
            small &= fabsf(values[i]) < 4 * size;
            telling |= fabsf(values[i]) > 0.03F * size;
        }
        usable = small && telling;
    }
}

gnl_tensor *check_sized_weights(check *c, const quant_format *format, tensor_shape shape, float size, float **values) {
    size_t count = elements_of(shape);
    uint8_t *blocks = check_array(c, (size_t)quant_file_bytes(format, count), 1);
    *values = check_array(c, count, sizeof **values);
    if (!blocks || !*values)
        return NULL;
    for (size_t at = 0; at < count && !c->plans_only; at += format->block_values)
        random_block(c, format, size, blocks + quant_file_bytes(format, at), *values + at);
    return upload_blocks(c, format, blocks, shape);
}

gnl_tensor *check_weights(check *c, const quant_format *format, uint32_t columns, uint32_t rows, float **values) {
    return check_sized_weights(c, format, SHAPE(columns, rows), 1, values);
}

gnl_tensor *check_through_bytes(check *c, gnl_tensor *x) {
    const quant_format *format = quant_find("Q8_0");
    size_t width = x ? x->shape[0] : 0;
    uint8_t *blocks = check_array(c, (size_t)quant_file_bytes(format, width * width), 1);
    if (!blocks || !x)
        return NULL;
    for (size_t i = 0; i < width; i++) {
        uint8_t *block = blocks + quant_file_bytes(format, i * width + i);
        half_store(block, 1);
        block[2 + i % 32] = 1;
    }
    return op_matmul(upload_blocks(c, format, blocks, SHAPE(x->shape[0], x->shape[0])), x);
}

double check_dot(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

void check_run(check *c, uint32_t rows) {
    gnl_error *error = &c->graph.error;
    if (!check_is_fine(c) || (!c->plan && !(c->plan = plan_create(c->device, &c->graph, error))))
        return;
    replay queue = {0};
    if (replay_add(&queue, c->plan, rows, error))
        wait_for_replay(c->device, &queue, error);
    replay_free(&queue);
}

const void *check_download(check *c, gpu_range memory) {
    gnl_error *error = &c->graph.error;
    void *copy = check_array(c, (size_t)memory.bytes, 1);
    gpu_readback *readback = copy ? gpu_readback_create(c->device, memory.bytes, error) : NULL;
    if (readback && gpu_submit(c->device, &(gpu_work){.readback = readback, .result = memory}, error) &&
        wait_until_idle(c->device, error))
        memcpy(copy, gpu_readback_data(c->device, readback), (size_t)memory.bytes);
    gpu_readback_free(c->device, readback);
    return check_is_fine(c) ? copy : NULL;
}

void check_compare(check *c, const float *got, const float *expected, size_t count, double tolerance) {
    if (!check_is_fine(c) || c->plans_only)
        return;
    tolerance += c->plan && c->plan->tensor_cores ? CHECK_HALF_TOLERANCE : 0;
    double largest = 1e-30;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(expected[i]));
    for (size_t i = 0; i < count; i++) {
        double error = fabs((double)got[i] - expected[i]) / largest;
        c->worst = fmax(c->worst, error);
        if (!(error <= tolerance))
            (void)GRAPH_FAIL(&c->graph, GNL_ERROR_DEVICE, "value %zu of %zu is %g, but should be %g", i, count, got[i],
                             expected[i]);
    }
}

void check_result(check *c, gnl_tensor *result, const float *expected, double tolerance) {
    gnl_tensor *output = result ? gnl_copy(check_floats(c, NULL, tensor_shape_of(result)), result) : NULL;
    if (!output)
        return;
    check_run(c, tensor_rows(output));
    check_compare(c, check_download(c, output->memory), expected, elements_of(tensor_shape_of(output)), tolerance);
}

void check_all(check_suite *suite) {
    check_rows(suite);
    check_patches(suite);
    check_layers(suite);
    check_products(suite);
    check_low_rank(suite);
    check_attention(suite);
    check_experts(suite);
    check_recurrent(suite);
    check_sampling(suite);
    check_speech(suite);
}

void check_tuned(check_suite *suite, knob_use use, const quant_format *format) {
    check_tuned_products(suite, use, format);
    check_tuned_experts(suite, use);
    check_tuned_attention(suite, use);
}

void check_tensor_cores(check_suite *suite, bool thorough) {
    check_tensor_core_products(suite, thorough);
    check_tensor_core_experts(suite, thorough);
    check_tensor_core_attention(suite, thorough);
    if (!thorough)
        return;
    check_products(suite);
    check_formats(suite);
    check_experts(suite);
    check_attention(suite);
}

bool gnl_device_check(gnl_device *device, gnl_check_callback *report, void *user, gnl_error *error) {
    if (!device)
        return FAIL(error, GNL_ERROR_ARGUMENT, "checking kernels needs a device; check the result of gnl_device_open");
    check_suite suite = {.device = device, .caps = *gpu_capabilities(device), .report = report, .user = user};
    check_all(&suite);
    check_formats(&suite);
    if (gpu_uses_tensor_cores(&suite.caps)) {
        check_tensor_core_products(&suite, true);
        check_tensor_core_experts(&suite, true);
        check_tensor_core_attention(&suite, true);
    }
    return suite.failures == 0 ||
           FAIL(error, GNL_ERROR_DEVICE, "%u kernel checks failed on %s; update its driver, or choose another device",
                suite.failures, gnl_device_name(device));
}
