#include "ops/strided/gather/blocks.h"

#include "ops/op.h"

static void generate(kernel *k, const gnl_tensor *node) {
    kernel_launch_places(k, tensor_shape_of(node));
    op_weights(k, node->sources[0], NULL);
    kernel_pass_four(k, "WINDOW", node->parameters);
    kernel_expand(k, "ops/strided/gather/blocks.wgsl");
}

static const op decode_op = {.name = "decode", .kind = OP_HEAVY, .generate = generate};

gnl_tensor *op_decode_window(gnl_tensor *weights, block_window window) {
    if (!weights)
        return NULL;
    const quant_format *format = weights->format;
    const uint32_t *sizes = window.shape.sizes;
    uint32_t pieces = format->block_values / quant_piece_values(format), steps[4] = {(uint32_t)window.first * pieces};
    double end = (double)window.first + (double)sizes[0] / format->block_values;
    for (int axis = 1; axis < 4; axis++) {
        end += (double)(sizes[axis] - 1) * (double)window.strides[axis - 1];
        steps[axis] = (uint32_t)window.strides[axis - 1] * pieces;
    }
    if (!op_require(weights->graph,
                    format->integer && sizes[0] % format->block_values == 0 &&
                        end * format->block_values <= tensor_elements(weights),
                    "a window on a quantized tensor has rows of whole blocks, and lies inside it"))
        return NULL;
    return graph_node(weights->graph, &(node_desc){.op = &decode_op,
                                                   .shape = window.shape,
                                                   .sources = {weights},
                                                   .parameters = steps,
                                                   .parameter_bytes = sizeof steps});
}
