// Turns ggml's nodes into gunnel's. `supports_op` translates a node alone and looks at the outcome, so what it accepts
// and what can run are decided by the same code.
#pragma once

#include "graph/graph.h"
#include "outline.h"

// Failures stick to `graph`.
void translate_graph(gnl_graph *graph, const struct ggml_cgraph *nodes, const outline *o);
bool translate_supports(const gpu_caps *caps, const struct ggml_tensor *node, gnl_error *why);
