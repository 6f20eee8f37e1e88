#pragma once

#include "ops/strided/recipe.h"

// `batches` products of an [k, m] and a [k, n] matrix.
typedef struct product_size {
    uint32_t m, n, k, batches;
} product_size;

// Adds the models' tiled product to a template that defines `left`, `right` and `put`, unless the work is too little
// for that to pay. The recipe's $GATHERED says whether they read value by value.
bool product_try_tiles(recipe *r, product_size size);
