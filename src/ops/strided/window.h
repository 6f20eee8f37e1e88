#pragma once

#include "graph/graph.h"

// gnl_im2col, with a result of any type of floats.
gnl_tensor *window_columns(gnl_tensor *x, gnl_window window, tensor_type type);
// When `columns` is all of such a result as a matrix: its product with `b`, as a convolution that never stores it.
// Otherwise NULL, which is no failure.
gnl_tensor *window_product(const gnl_tensor *columns, gnl_tensor *b);
