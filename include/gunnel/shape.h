// What every part of the tensor API shares. Start at gunnel_tensor.h.
#ifndef GUNNEL_SHAPE_H
#define GUNNEL_SHAPE_H

#include "base.h"

// A list of operations, which is compiled once and run many times.
typedef struct gnl_graph gnl_graph;
// Numbers on the GPU, along up to four axes. A tensor belongs to one graph, and is freed with it.
typedef struct gnl_tensor gnl_tensor;

// Axis 0 varies fastest, as in ggml: `float x[rows][columns]` has the shape {columns, rows}. A size of 0 means 1.
typedef struct gnl_shape {
    uint32_t sizes[4];
} gnl_shape;

#ifdef __cplusplus
// A call takes any type of integer, where braces would refuse to narrow it.
constexpr gnl_shape gnl_shape_of(uint32_t a, uint32_t b = 0, uint32_t c = 0, uint32_t d = 0) {
    return gnl_shape{{a, b, c, d}};
}
#define GNL_SHAPE(...) gnl_shape_of(__VA_ARGS__)
#else
#define GNL_SHAPE(...) ((gnl_shape){{__VA_ARGS__}})
#endif

// No type needs `shader-f16`. Operations compute in F32.
typedef enum gnl_type {
    GNL_F32,
    GNL_F16,
    GNL_BF16,
    GNL_I32,
    GNL_QUANTIZED, // made by gnl_weights
} gnl_type;

#endif
