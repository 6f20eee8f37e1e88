#include "nn/spans.h"

static gnl_tensor *output(nn_builder *b, uint32_t index, const gnl_tensor *like) {
    gpu_range memory = b->spans.outputs;
    memory.offset += index * memory.bytes;
    return tensor_as_batch(graph_external(b->graph, TENSOR_F32, tensor_shape_of(like), memory));
}

gnl_tensor *nn_place_spans(nn_builder *b, gnl_tensor *x) {
    return x && b->spans.rows ? op_set_rows(x, output(b, 0, x), b->spans.rows) : x;
}

gnl_tensor *nn_deepen_spans(nn_builder *b, gnl_tensor *x, uint32_t layer) {
    if (!x || layer + 1 >= b->spans.output_count)
        return x;
    return gnl_add(op_get_rows(output(b, layer + 1, x), b->spans.rows, 0), x);
}
