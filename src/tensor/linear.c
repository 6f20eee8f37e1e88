#include "ops/op.h"
#include "ops/ops.h"

gnl_tensor *gnl_linear(gnl_tensor *weights, gnl_tensor *x) {
    if (!weights || !x)
        return NULL;
    if (op_is_integer(weights) || !op_is_float(x) || tensor_rows(weights) != weights->shape[1] ||
        weights->shape[0] != x->shape[0])
        return GRAPH_FAIL(x->graph, GNL_ERROR_ARGUMENT,
                          "linear got the weights %s and %s, but takes a matrix, and floats of the same width",
                          TENSOR_TEXT(weights), TENSOR_TEXT(x));
    if (weights->type != TENSOR_WEIGHTS)
        return gnl_batched_matmul(weights, x);
    gnl_tensor *product = op_matmul(weights, gnl_reshape(x, SHAPE(x->shape[0], tensor_rows(x))));
    return gnl_reshape(product, SHAPE(weights->shape[1], x->shape[1], x->shape[2], x->shape[3]));
}
