// Linear recurrences, and the triangular solver that their chunked forms use.
#include "ops/strided/scan.h"
#include "translator.h"

#include <math.h>

static gnl_tensor *translate_solve(translation *t, const struct ggml_tensor *node) {
    return gnl_solve_triangular(translate_source(t, node->src[0]), translate_source(t, node->src[1]));
}

static gnl_tensor *translate_selective(translation *t, const struct ggml_tensor *node) {
    return tensor_scan((scan_desc){.kind = SCAN_SELECTIVE,
                                   .state = translate_source(t, node->src[0]),
                                   .v = translate_source(t, node->src[1]),
                                   .rate = gnl_permute(translate_source(t, node->src[2]), 3, 0, 1, 2),
                                   .decay = translate_source(t, node->src[3]),
                                   .k = translate_source(t, node->src[4]),
                                   .q = translate_source(t, node->src[5]),
                                   .extra = translate_source(t, node->src[6]),
                                   .scale = 1,
                                   .snapshots = node->op_params[0] ? (uint32_t)node->op_params[0] : 1});
}

// Older versions pass the state in another shape, and may ask for snapshots in another way.
static gnl_tensor *translate_delta(translation *t, const struct ggml_tensor *node) {
    const int64_t *v = node->src[2]->ne;
    int64_t snapshots = node->op_params[0] ? node->op_params[0] : 1;
    if (node->ne[1] != (v[2] + snapshots * v[0]) * v[3])
        return NULL;
    gnl_shape state = SHAPE((uint32_t)v[0], (uint32_t)v[0], (uint32_t)v[1], (uint32_t)v[3]);
    return tensor_scan((scan_desc){.kind = SCAN_DELTA,
                                   .q = translate_source(t, node->src[0]),
                                   .k = translate_source(t, node->src[1]),
                                   .v = translate_source(t, node->src[2]),
                                   .decay = translate_source(t, node->src[3]),
                                   .rate = translate_source(t, node->src[4]),
                                   .state = gnl_reshape(translate_source(t, node->src[5]), state),
                                   .scale = 1 / sqrtf((float)v[0]),
                                   .snapshots = (uint32_t)snapshots});
}

// Their sequences lie end to end, and their last source is the state.
static gnl_tensor *translate_rwkv(translation *t, const struct ggml_tensor *node) {
    int last = GGML_MAX_SRC - 1;
    while (!node->src[last])
        last--;
    const int64_t *first = node->src[0]->ne;
    uint32_t size = (uint32_t)first[0], heads = (uint32_t)first[1], sequences = (uint32_t)node->src[last]->ne[1];
    gnl_tensor *in[GGML_MAX_SRC] = {0};
    for (int s = 0; s < last; s++) {
        bool per_head = node->op == GGML_OP_RWKV_WKV6 && s == 3;
        gnl_shape shape = per_head ? SHAPE(size, heads) : SHAPE(size, heads, (uint32_t)first[2] / sequences, sequences);
        in[s] = gnl_reshape(translate_source(t, node->src[s]), shape);
    }
    scan_desc desc = {SCAN_RWKV7, .q = in[0], .decay = in[1], .k = in[2], .v = in[3], .rate = in[4], .extra = in[5]};
    if (node->op == GGML_OP_RWKV_WKV6)
        desc = (scan_desc){SCAN_RWKV6, .k = in[0], .v = in[1], .q = in[2], .rate = in[3], .decay = in[4]};
    else if (node->op == GGML_OP_GATED_LINEAR_ATTN)
        desc = (scan_desc){SCAN_GATED, .k = in[0], .v = in[1], .q = in[2], .decay = in[3]};
    desc.state = gnl_reshape(translate_source(t, node->src[last]), SHAPE(size, size, heads, sequences));
    desc.scale = desc.kind == SCAN_GATED ? float_parameter(node, 0) : 1;
    desc.snapshots = 1;
    return tensor_scan(desc);
}

const translation_rule scan_rules[] = {
    {"SOLVE_TRI", translate_solve},
    {"SSM_SCAN", translate_selective},
    {"GATED_DELTA_NET", translate_delta},
    {"RWKV_WKV6", translate_rwkv},
    {"RWKV_WKV7", translate_rwkv},
    {"GATED_LINEAR_ATTN", translate_rwkv},
    {NULL, NULL},
};
