// Products with experts that the caller has chosen.
#pragma once

#include "graph/graph.h"

// `weights` holds `experts` matrices of m rows, m a multiple of 4. The I32 `ids` [slots, tokens] give [m, slots,
// tokens], with zeros for an id that names no expert. `x` is [k, slots, tokens], or [k, 1, tokens] for all slots.
gnl_tensor *op_matmul_by_expert(gnl_tensor *weights, uint32_t experts, gnl_tensor *x, gnl_tensor *ids);
