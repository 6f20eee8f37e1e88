// Tensors on any GPU.
#ifndef GUNNEL_TENSOR_H
#define GUNNEL_TENSOR_H

#include "gunnel/ops.h"
#include "gunnel/shape.h"

// ---- Views ----
// A view shares its tensor's memory, and costs nothing.

// `count` places along one axis, from `first`.
GNL_API gnl_tensor *gnl_slice(gnl_tensor *tensor, unsigned axis, uint32_t first, uint32_t count);
GNL_API gnl_tensor *gnl_transpose(gnl_tensor *tensor, unsigned axis, unsigned other_axis);
// Axis i of the result is axis `axis_i` of the tensor.
GNL_API gnl_tensor *gnl_permute(gnl_tensor *tensor, unsigned axis_0, unsigned axis_1, unsigned axis_2, unsigned axis_3);
// The same elements in the same order. It is a copy, not a view, when they do not lie side by side.
GNL_API gnl_tensor *gnl_reshape(gnl_tensor *tensor, gnl_shape shape);
// Any window on the tensor's memory. Offset and strides count elements; a stride of 0 repeats.
GNL_API gnl_tensor *gnl_view(gnl_tensor *tensor, uint64_t offset, gnl_shape shape, const uint64_t strides[4]);

// ---- Copies ----

// Writes `source` over `target`, which has its shape and may overlap it, and returns `target`. Operations added
// before see the old values, and those added after see the new.
GNL_API gnl_tensor *gnl_copy(gnl_tensor *target, gnl_tensor *source);
// A copy in another type, with no gaps. Floats round to nearest; I32 rounds towards zero.
GNL_API gnl_tensor *gnl_cast(gnl_tensor *tensor, gnl_type type);
// The tensor itself when its elements lie side by side in order, or else such a copy.
GNL_API gnl_tensor *gnl_contiguous(gnl_tensor *tensor);
// Tiles the tensor to fill `shape`.
GNL_API gnl_tensor *gnl_repeat(gnl_tensor *tensor, gnl_shape shape);

// ---- Elementwise ----
// Results are F32. Along each axis, the smaller of two operands repeats to fill the larger, whose size it must divide.

GNL_API gnl_tensor *gnl_add(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_mul(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_scale(gnl_tensor *a, float factor);
GNL_API gnl_tensor *gnl_silu(gnl_tensor *a);
// GELU by the error function, and its usual approximation.
GNL_API gnl_tensor *gnl_gelu(gnl_tensor *a);
GNL_API gnl_tensor *gnl_gelu_tanh(gnl_tensor *a);
// cap * tanh(a / cap)
GNL_API gnl_tensor *gnl_soft_cap(gnl_tensor *a, float cap);
// a * sigmoid(b)
GNL_API gnl_tensor *gnl_gate(gnl_tensor *a, gnl_tensor *b);

#endif
