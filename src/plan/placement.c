#include "plan/placement.h"

#include "base/array.h"
#include "base/numbers.h"

#include <stdlib.h>

typedef struct lifetime {
    gnl_tensor *root; // set once it has a slot
    size_t last_group, slot;
} lifetime;

// The smallest free buffer that is large enough, or else the largest, which then grows.
static bool take_slot(buffer_pool *pool, size_t group, uint64_t bytes, lifetime *life) {
    struct pooled_buffer *best = NULL;
    for (size_t i = 0; i < pool->count; i++) {
        struct pooled_buffer *item = &pool->items[i];
        if (item->busy_until >= group)
            continue;
        if (!best ||
            (best->bytes < bytes ? item->bytes > best->bytes : item->bytes >= bytes && item->bytes < best->bytes))
            best = item;
    }
    if (!best) {
        if (!ARRAY_RESERVE(pool->items, pool->capacity, pool->count + 1))
            return false;
        best = &pool->items[pool->count++];
        *best = (struct pooled_buffer){0};
    }
    best->bytes = MAX(best->bytes, bytes);
    best->busy_until = life->last_group;
    life->slot = (size_t)(best - pool->items);
    return true;
}

static bool assign_slots(const fused_group *groups, size_t group_count, lifetime *lives, buffer_pool *pool) {
    const gnl_tensor *tensors[FUSION_MAX_TENSORS];
    for (size_t g = 0; g < group_count; g++)
        for (uint32_t i = group_tensors(&groups[g], tensors); i-- > 0;)
            lives[tensors[i]->root->id].last_group = g;
    for (size_t g = 0; g < group_count; g++) {
        for (uint32_t i = group_tensors(&groups[g], tensors); i-- > 0;) {
            gnl_tensor *root = tensors[i]->root;
            lifetime *life = &lives[root->id];
            if (root->external || life->root)
                continue;
            life->root = root;
            if (!take_slot(pool, g, ROUND_UP(tensor_span_bytes(root), 16), life))
                return false;
        }
    }
    return true;
}

// Largest first: wgpu takes memory in blocks of twice a buffer's size, and smaller buffers then fill what is left.
static bool create_buffers(gnl_device *device, buffer_pool *pool, gnl_error *error) {
    for (;;) {
        struct pooled_buffer *largest = NULL;
        for (size_t i = 0; i < pool->count; i++)
            if (!pool->items[i].buffer && (!largest || pool->items[i].bytes > largest->bytes))
                largest = &pool->items[i];
        if (!largest)
            return true;
        largest->buffer = pool->store ? store_borrow(pool->store, device, largest->bytes, pool, error)
                                      : gpu_buffer_create(device, largest->bytes, error);
        if (!largest->buffer)
            return false;
    }
}

bool place_tensors(gnl_device *device, gnl_graph *graph, const fused_group *groups, size_t group_count,
                   buffer_pool *pool, gnl_error *error) {
    lifetime *lives = arena_alloc(&graph->memory, graph->root_count, sizeof *lives);
    if (!lives || !assign_slots(groups, group_count, lives, pool))
        return FAIL_MEMORY(error);
    if (!create_buffers(device, pool, error))
        return false;
    for (uint32_t id = 0; id < graph->root_count; id++)
        if (lives[id].root)
            lives[id].root->memory =
                (gpu_range){pool->items[lives[id].slot].buffer, 0, pool->items[lives[id].slot].bytes};
    return true;
}

void buffer_pool_free(gnl_device *device, buffer_pool *pool) {
    for (size_t i = 0; i < pool->count; i++) {
        if (pool->store)
            store_return(pool->store, device, pool->items[i].buffer);
        else
            gpu_buffer_free(device, pool->items[i].buffer);
    }
    free(pool->items);
    *pool = (buffer_pool){0};
}
