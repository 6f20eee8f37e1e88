#include "base/order.h"

#include <stdlib.h>

static int compare_scores(const void *a, const void *b) {
    const float *left = *(const float *const *)a, *right = *(const float *const *)b;
    return *left != *right ? (*left < *right) - (*left > *right) : (left > right) - (left < right);
}

size_t *order_by_score(const float *scores, size_t count) {
    const float **sorted = (const float **)calloc(count + 1, sizeof *sorted);
    size_t *order = sorted ? calloc(count + 1, sizeof *order) : NULL;
    if (order) {
        for (size_t i = 0; i < count; i++)
            sorted[i] = scores + i;
        qsort((void *)sorted, count, sizeof *sorted, compare_scores);
        for (size_t i = 0; i < count; i++)
            order[i] = (size_t)(sorted[i] - scores);
    }
    free((void *)sorted);
    return order;
}
