#include "ops/patches.h"

#include "base/numbers.h"
#include "ops/elementwise.h"

static void generate_patches(kernel *k, const gnl_tensor *node) {
    static const char *const scales[] = {"SCALE0", "SCALE1", "SCALE2"};
    static const char *const offsets[] = {"OFFSET0", "OFFSET1", "OFFSET2"};
    const patch_layout *layout = node->parameters;
    kernel_launch_quads(k, tensor_shape_of(node), 64);
    kernel_read(k, "bytes", node->sources[0]);
    kernel_set(k, "PATCHES", node->shape[1]);
    kernel_set(k, "PATCH_WORDS", node->sources[0]->shape[0]);
    kernel_set(k, "PIXELS", layout->pixels);
    kernel_set(k, "FRAMES", layout->frames);
    kernel_set(k, "BY_PIXEL", layout->interleaved);
    for (size_t channel = 0; channel < COUNT_OF(scales); channel++) {
        kernel_set_float(k, scales[channel], layout->scale[channel]);
        kernel_set_float(k, offsets[channel], layout->offset[channel]);
    }
    kernel_expand(k, "ops/patches.wgsl");
}

static const op patches_op = {.name = "patches", .kind = OP_HEAVY, .generate = generate_patches};

gnl_tensor *op_patches(gnl_tensor *bytes, patch_layout layout) {
    if (!bytes || !op_require(bytes->graph,
                              bytes->type == TENSOR_U32 && tensor_is_even(bytes, 0) &&
                                  bytes->shape[0] == CEIL_DIV(3 * layout.pixels, 4),
                              "patches take a U32 row with the bytes of each"))
        return NULL;
    return graph_node(bytes->graph, &(node_desc){.op = &patches_op,
                                                 .shape = SHAPE(ROUND_UP(patch_values(&layout), 8), bytes->shape[1]),
                                                 .batched = bytes->batched,
                                                 .sources = {bytes},
                                                 .parameters = &layout,
                                                 .parameter_bytes = sizeof layout});
}

static void generate_copy_heads(kernel *k, const gnl_tensor *node) {
    uint32_t heads = *(const uint32_t *)node->parameters;
    op_write(k, "target", node->target);
    kernel_set(k, "SOURCE_HEAD", node->shape[0] / heads);
    kernel_set(k, "TARGET_HEAD", node->target->shape[0] / heads);
    kernel_expand(k, "ops/copy_heads.wgsl");
}

static const op copy_heads_op = {
    .name = "copy_heads", .kind = OP_STORE, .generate = generate_copy_heads, .operands = 1};

gnl_tensor *op_copy_heads(gnl_tensor *target, gnl_tensor *source, uint32_t heads) {
    if (!op_has_operands(target, source) ||
        !op_require(target->graph,
                    op_is_float(target) && op_is_float(source) && tensor_rows(target) == tensor_rows(source) &&
                        target->shape[0] % (4 * heads) == 0 && source->shape[0] % (4 * heads) == 0 &&
                        !tensors_overlap(target, source),
                    "copy_heads takes separate float rows of whole heads, whose sizes are multiples of 4"))
        return NULL;
    graph_node(target->graph, &(node_desc){.op = &copy_heads_op,
                                           .shape = tensor_shape_of(source),
                                           .batched = source->batched,
                                           .sources = {source},
                                           .target = target,
                                           .parameters = &heads,
                                           .parameter_bytes = sizeof heads});
    return target;
}

static const op clamp_op = ELEMENTWISE_OP("clamp", 2);

gnl_tensor *op_clamp_between(gnl_tensor *x, gnl_tensor *bounds) {
    return elementwise_apply(&clamp_op, (elementwise){.expression = KEEPING_NAN("a", "min(max(a, b.xxxx), b.yyyy)")}, x,
                             bounds);
}
