// Reading quantized tensors in any order.
#pragma once

#include "graph/graph.h"

// Rows of whole blocks. `first` and the strides of axes 1 to 3 count blocks.
typedef struct block_window {
    tensor_shape shape;
    uint64_t first, strides[3];
} block_window;

// The F32 values in a window on `weights`, whose blocks are numbered row by row.
gnl_tensor *op_decode_window(gnl_tensor *weights, block_window window);
