// What may be rounded to f16, and so run on tensor cores.
#include "host.h"

#include <math.h>
#include <stdlib.h>

typedef struct ggml_tensor *builder(struct ggml_context *context, enum ggml_type type);

// Values that F16 holds, so that a graph gives the same with either type.
static void fill_with_halves(struct ggml_tensor *tensor, uint64_t *seed) {
    bool mask = strcmp(tensor->name, "mask") == 0;
    void *values = test_malloc(ggml_nbytes(tensor));
    for (int64_t i = 0; i < ggml_nelements(tensor); i++) {
        float causal = i % tensor->ne[0] <= i / tensor->ne[0] ? 0 : -INFINITY;
        ggml_fp16_t half = ggml_fp32_to_fp16(mask ? causal : random_signed(seed));
        if (tensor->type == GGML_TYPE_F16)
            ((ggml_fp16_t *)values)[i] = half;
        else
            ((float *)values)[i] = ggml_fp16_to_fp32(half);
    }
    ggml_backend_tensor_set(tensor, values, 0, ggml_nbytes(tensor));
    test_free(values);
}

// The plug-in runs the graph with F16 operands, and the CPU with F32 ones.
static double error_of(const host *h, builder *build) {
    struct ggml_context *contexts[2];
    struct ggml_tensor *results[2];
    ggml_backend_buffer_t buffers[2];
    for (int on_cpu = 0; on_cpu < 2; on_cpu++) {
        ggml_backend_t backend = on_cpu ? h->cpu : h->plugin;
        struct ggml_context *c = contexts[on_cpu] = new_context();
        struct ggml_tensor *result = results[on_cpu] = build(c, on_cpu ? GGML_TYPE_F32 : GGML_TYPE_F16);
        struct ggml_cgraph *graph = ggml_new_graph(c);
        ggml_build_forward_expand(graph, result);
        buffers[on_cpu] = ggml_backend_alloc_ctx_tensors(c, backend);
        uint64_t seed = 1;
        for (struct ggml_tensor *t = ggml_get_first_tensor(c); t != result; t = ggml_get_next_tensor(c, t))
            (strcmp(t->name, "floats") == 0 ? fill_randomly : fill_with_halves)(t, &seed);
        assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    }
    double error = relative_error(results[0], results[1]);
    for (int i = 0; i < 2; i++) {
        ggml_backend_buffer_free(buffers[i]);
        ggml_free(contexts[i]);
    }
    return error;
}

static struct ggml_tensor *floats(struct ggml_context *c, int64_t columns, int64_t rows, int64_t matrices) {
    return ggml_set_name(ggml_new_tensor_3d(c, GGML_TYPE_F32, columns, rows, matrices), "floats");
}

static struct ggml_tensor *product(struct ggml_context *c, enum ggml_type type) {
    struct ggml_tensor *a = ggml_new_tensor_3d(c, type, 128, 136, 2);
    return ggml_mul_mat(c, a, floats(c, 128, 129, 4));
}

static struct ggml_tensor *precise_product(struct ggml_context *c, enum ggml_type type) {
    struct ggml_tensor *result = product(c, type);
    result->op_params[0] = GGML_PREC_F32; // the function that sets it differs among releases
    return result;
}

static struct ggml_tensor *attention(struct ggml_context *c, enum ggml_type type) {
    struct ggml_tensor *keys = ggml_new_tensor_3d(c, type, 32, 96, 2);
    struct ggml_tensor *mask = ggml_set_name(ggml_new_tensor_2d(c, GGML_TYPE_F16, 96, 64), "mask");
    return ggml_flash_attn_ext(c, floats(c, 32, 64, 4), keys, keys, mask, 0.5F, 0, 0);
}

// Rounding one operand to f16 moves a result by about 2e-4.
static bool was_rounded(double error) {
    return error > 5e-5 && error < 5e-4;
}

void tensor_cores_round_only_where_allowed(void **state) {
    const char *limits = getenv("GUNNEL_LIMITS");
    if (!limits || !strstr(limits, "kernels=gpu"))
        skip();
    assert_true(was_rounded(error_of(*state, product)));
    assert_true(error_of(*state, precise_product) < 2e-5);
    if (getenv("GUNNEL_FULL_TESTS"))
        assert_true(was_rounded(error_of(*state, attention)));
}
