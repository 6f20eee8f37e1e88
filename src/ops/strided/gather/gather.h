// Ops that compute each element of their result by itself, from any elements of their sources.
#pragma once

#include "ops/op.h"

// The whole kernel of an OP_HEAVY. `file`, if given, defines `fn element(place: vec4u) -> f32`, and may call
// result_shape(). `work` is the loads or multiply-adds per element. Name the sources and pass the numbers first.
static inline void op_gather(kernel *k, const gnl_tensor *node, const char *file, double work) {
    kernel_launch_places(k, tensor_shape_of(node));
    k->cost *= work > 1 ? work : 1;
    kernel_expand(k, "ops/strided/gather/gather.wgsl");
    if (file)
        kernel_expand(k, file);
}
