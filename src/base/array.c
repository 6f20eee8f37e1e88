#include "base/array.h"

#include "base/numbers.h"

#include <stdlib.h>

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted > SIZE_MAX / 2 / item_size)
        return items;
    size_t grown = MAX(wanted, MAX(*capacity * 2, 8));
    void *moved = realloc(items, grown * item_size);
    if (!moved)
        return items;
    *capacity = grown;
    return moved;
}
