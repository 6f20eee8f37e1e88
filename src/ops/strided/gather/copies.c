// Copies that change a tensor's type or layout.
#include "base/numbers.h"
#include "ops/elementwise.h"
#include "ops/strided/gather/gather.h"
#include "ops/strided/gather/rows.h"
#include "ops/strided/views.h"

enum { MAX_TERMS = 256 }; // that one thread sums

static const op repeat_op = ELEMENTWISE_OP("repeat", 1);

gnl_tensor *gnl_cast(gnl_tensor *tensor, gnl_type type) {
    if (!tensor)
        return NULL;
    if ((unsigned)type >= GNL_QUANTIZED)
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "cast makes F32, F16, BF16 or I32");
    gnl_tensor *values = tensor->type == TENSOR_WEIGHTS ? rows_decoded(tensor) : tensor;
    if (values != tensor && type == GNL_F32)
        return values;
    return gnl_copy(graph_scratch(tensor->graph, (tensor_type)type, tensor_shape_of(tensor)), values);
}

gnl_tensor *gnl_contiguous(gnl_tensor *tensor) {
    if (!tensor || tensor_is_even(tensor, 0))
        return tensor;
    return gnl_copy(graph_scratch(tensor->graph, tensor->type, tensor_shape_of(tensor)), tensor);
}

gnl_tensor *gnl_repeat(gnl_tensor *tensor, gnl_shape shape) {
    if (!tensor)
        return NULL;
    if (!tensor_has_elements(tensor))
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "repeat cannot take %s; cast it first",
                          TENSOR_TEXT(tensor));
    for (int axis = 0; axis < 4; axis++)
        if (MAX(shape.sizes[axis], 1) % tensor->shape[axis])
            return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "%s does not repeat to fill %u places along axis %d",
                              TENSOR_TEXT(tensor), MAX(shape.sizes[axis], 1), axis);
    bool integer = op_is_integer(tensor);
    elementwise same = {.expression = "a", .type = integer ? TENSOR_F32 : tensor->type};
    return graph_retype(elementwise_fill(tensor->graph, &repeat_op, same, shape, op_as_bits(tensor), NULL),
                        tensor->type);
}

static void generate_sum(kernel *k, const gnl_tensor *node) {
    kernel_read(k, "x", node->sources[0]);
    op_gather(k, node, "ops/strided/gather/sum_repeats.wgsl",
              (double)tensor_elements(node->sources[0]) / tensor_elements(node));
}

static const op sum_op = {.name = "sum_repeats", .kind = OP_HEAVY, .generate = generate_sum};

// Sums in rounds, since one thread with a long sum is slow, loses digits, and is cut off by llvmpipe.
static gnl_tensor *sum_tiles(gnl_tensor *tensor, gnl_shape tile) {
    gnl_shape partial;
    uint32_t room = MAX_TERMS;
    bool last = true;
    for (int axis = 0; axis < 4; axis++) {
        uint32_t size = MAX(tile.sizes[axis], 1), repeats = tensor->shape[axis] / size, taken = MIN(repeats, room);
        partial.sizes[axis] = size * ((repeats - 1) / taken + 1);
        room /= taken;
        last &= taken == repeats;
    }
    gnl_tensor *sums = graph_node(tensor->graph, &(node_desc){.op = &sum_op, .shape = partial, .sources = {tensor}});
    return last || !sums ? sums : sum_tiles(sums, tile);
}

gnl_tensor *gnl_sum_repeats(gnl_tensor *tensor, gnl_shape shape) {
    if (!tensor || !op_require(tensor->graph, op_is_float(tensor), "sum_repeats takes floats; cast the tensor first"))
        return NULL;
    for (int axis = 0; axis < 4; axis++)
        if (tensor->shape[axis] % MAX(shape.sizes[axis], 1))
            return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "%s is not made of tiles of %u places along axis %d",
                              TENSOR_TEXT(tensor), shape.sizes[axis], axis);
    return sum_tiles(tensor, shape);
}
