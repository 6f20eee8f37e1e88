// Ranking by scores.
#pragma once

#include <stddef.h>

// The indices of `count` scores, the highest first and equals in their order. NULL when memory runs out.
size_t *order_by_score(const float *scores, size_t count);
