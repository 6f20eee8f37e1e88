// Tensors of any layout.
#pragma once

#include "graph/graph.h"

// Offset and strides are in bytes, and multiples of the type's size.
typedef struct tensor_layout {
    tensor_type type;
    tensor_shape shape;
    uint64_t offset, strides[4];
} tensor_layout;

// The layout of a tensor with no gaps.
tensor_layout layout_dense(tensor_type type, tensor_shape shape, uint64_t offset);
// Counts the offset from the first byte of `base`. The view may reach anywhere in the root of `base`.
gnl_tensor *graph_view_as(gnl_tensor *base, tensor_layout layout);
// Memory that the caller owns, at any offset into a buffer of `buffer_bytes`.
gnl_tensor *graph_external_as(gnl_graph *graph, gpu_buffer *buffer, uint64_t buffer_bytes, tensor_layout layout);
// The same places in another type of the same size.
gnl_tensor *graph_retype(gnl_tensor *tensor, tensor_type type);
