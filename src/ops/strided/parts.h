// Computes a result a box at a time, when it or its inputs are too large for a binding, or its work for one dispatch.
#pragma once

#include "graph/graph.h"

typedef struct box {
    uint32_t first[4];
    tensor_shape shape;
} box;

typedef struct parts {
    // Returns the box of the result, as the last node that it adds. Only a recipe's work is bounded.
    gnl_tensor *(*make)(const void *user, box part);
    const void *user;
    int shrinking;      // how many of that node's first sources shrink with the box
    uint32_t grains[4]; // boxes larger than these are cut at their multiples. Rows are cut only if the first is set
} parts;

gnl_tensor *parts_compute(const parts *p, tensor_shape shape);
// What a box's rows, which are whole, need of a tensor with a row for each row of the result.
gnl_tensor *parts_rows(gnl_tensor *x, box part);
