#pragma once

#include "graph/graph.h"

// The values of quantized weights, as F32.
gnl_tensor *rows_decoded(gnl_tensor *weights);
