// What the files in ops/ use to translate a node.
//
// A translator looks only at types, shapes, strides, view offsets and parameters: when it answers `supports_op`, no
// tensor has memory yet. Like gunnel's ops, the functions here return NULL once anything has failed.
#pragma once

#include "graph/graph.h"

#include <ggml.h>
#include <string.h>

typedef struct translation translation;

// Returns the node's value, or NULL to decline it. The value has the node's shape, or if the node is contiguous any
// shape with as many elements. It may be a view, even of a source, and F32 for an F16 node: it is copied where needed.
typedef gnl_tensor *translator(translation *t, const struct ggml_tensor *node);

typedef struct translation_rule {
    const char *op; // as ggml_op_desc spells it: "ADD", "SILU", "SWIGLU". NULL ends a list.
    translator *translate;
} translation_rule;

// Each file of ops/ has a list of rules, and a line in this list of lists.
extern const translation_rule *const translation_rules[];

gnl_graph *translation_graph(translation *t);

// The F32, F16, BF16 or I32 tensor, with ggml's shape and strides, or a quantized one decoded to F32.
// NULL gives NULL, and is no failure.
gnl_tensor *translate_source(translation *t, const struct ggml_tensor *source);
// The same for I32 indices, and for I64 ones, of which it sees the low words.
gnl_tensor *translate_indices(translation *t, const struct ggml_tensor *source);
// The tensor as one matrix of TENSOR_WEIGHTS, with a row for each of its rows. It must be contiguous, fit a
// binding, be no operation's result, and if quantized be the whole of its root. Otherwise NULL, which is no failure.
gnl_tensor *translate_weights(translation *t, const struct ggml_tensor *source);
// The node's own memory, for a translator that writes it and then returns it. A node that is a view, such as SET_ROWS,
// finds the earlier contents there.
gnl_tensor *translate_target(translation *t, const struct ggml_tensor *node);

static inline tensor_shape shape_of(const struct ggml_tensor *tensor) {
    return SHAPE((uint32_t)tensor->ne[0], (uint32_t)tensor->ne[1], (uint32_t)tensor->ne[2], (uint32_t)tensor->ne[3]);
}

static inline float float_parameter(const struct ggml_tensor *node, int index) {
    float value;
    memcpy(&value, &node->op_params[index], sizeof value);
    return value;
}
