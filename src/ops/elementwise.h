// Operations that are one WGSL expression. They fuse with their neighbours, and take tensors of any size.
#pragma once

#include "ops/op.h"

enum { ELEMENTWISE_CONSTANTS = 4 };

typedef struct elementwise {
    const char *expression; // a vec4f, of the vec4f operands a and b and the f32 constants c0 to c3
    float constants[ELEMENTWISE_CONSTANTS];
    tensor_type type; // of the result
} elementwise;

// `value`, or `x` where that is NaN. min, max and clamp may drop one, and a compiler may assume that floats hold none.
#define KEEPING_NAN(x, value)                                                                                          \
    "select(" value ", " x ", (bitcast<vec4u>(" x ") & vec4u(0x7fffffff)) > vec4u(0x7f800000))"

void elementwise_generate(kernel *k, const gnl_tensor *node);

#define ELEMENTWISE_OP(label, count)                                                                                   \
    {.name = (label), .kind = OP_POINTWISE, .generate = elementwise_generate, .operands = (count)}

// Checks the operands, which are floats, and lets each repeat to fill the other. `b` is NULL with one operand.
gnl_tensor *elementwise_apply(const op *operation, elementwise parameters, gnl_tensor *a, gnl_tensor *b);
// Checks nothing. The operands, if there are any, repeat to fill `shape`.
gnl_tensor *elementwise_fill(gnl_graph *graph, const op *operation, elementwise parameters, tensor_shape shape,
                             gnl_tensor *a, gnl_tensor *b);

// The widest axis of a tensor that is too large to bind, or -1.
int op_axis_to_split(const gnl_tensor *tensor);
// Views integers as F32, so that an op that only moves values keeps all 32 bits. Other tensors are returned as they
// are.
gnl_tensor *op_as_bits(gnl_tensor *tensor);
