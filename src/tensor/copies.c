// Copies that change a tensor's type or layout.
#include "base/numbers.h"
#include "ops/elementwise.h"
#include "tensor/views.h"

static const op repeat_op = ELEMENTWISE_OP("repeat", 1);

gnl_tensor *gnl_cast(gnl_tensor *tensor, gnl_type type) {
    if (!tensor)
        return NULL;
    if ((unsigned)type >= GNL_QUANTIZED)
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "cast makes F32, F16, BF16 or I32");
    return gnl_copy(graph_scratch(tensor->graph, (tensor_type)type, tensor_shape_of(tensor)), tensor);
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
