#include "nn/cache.h"

#include "base/array.h"
#include "base/numbers.h"
#include "graph/graph.h"

#include <stdlib.h>

// Spare rows take a batch of new keys, and let a retry or an edit go back that far without starting over.
static uint32_t rows_of(nn_cache_shape shape, nn_cache_desc desc) {
    if (desc.paged_rows)
        return desc.paged_rows;
    return shape.window ? MIN(shape.window + MIN(8 * shape.window, 512), desc.context) : desc.context;
}

// The keys, or the values, of so many heads.
static uint64_t part_bytes(const nn_loader *model, nn_cache_shape shape, uint32_t heads, nn_cache_desc desc) {
    uint32_t columns = heads * shape.head_size;
    return rows_of(shape, desc) *
           (model->byte_cache ? tensor_q8_row_bytes(columns) : (uint64_t)columns * sizeof(uint16_t));
}

static uint64_t state_bytes(const nn_loader *model, size_t index, nn_cache_desc desc) {
    return (uint64_t)model->states[index] * desc.state_slots * sizeof(float);
}

uint64_t nn_cache_bytes(const nn_loader *model, nn_cache_desc desc) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < model->cache_count; i++)
        bytes += 2 * part_bytes(model, model->caches[i], model->caches[i].heads, desc);
    for (size_t i = 0; i < model->state_count; i++)
        bytes += state_bytes(model, i, desc);
    return bytes;
}

typedef struct range_list {
    gpu_range **items;
    size_t count, capacity;
} range_list;

static bool lay_out(nn_cache *cache, const nn_loader *model, size_t index, range_list *ranges, gnl_error *error) {
    nn_cache_shape shape = model->caches[index];
    nn_cache_layer *layer = &cache->layers[index];
    uint64_t limit = MIN(MIN(model->caps.max_binding_bytes, model->caps.max_buffer_bytes), 2048 * MIB);
    uint64_t per_head = part_bytes(model, shape, 1, cache->desc);
    if (per_head > limit)
        return FAIL(error, GNL_ERROR_MEMORY, "this device's bindings hold a context of at most %u tokens",
                    (uint32_t)(limit / MAX(part_bytes(model, shape, 1, (nn_cache_desc){.context = 1}), 1)));
    layer->rows = rows_of(shape, cache->desc);
    if (layer->rows < cache->desc.context) {
        cache->spare = MIN(cache->spare, layer->rows - shape.window);
        cache->first_wrap = MIN(cache->first_wrap, layer->rows);
    }
    layer->part_count = (uint32_t)CEIL_DIV(shape.heads, limit / per_head);
    layer->heads_per_part = CEIL_DIV(shape.heads, layer->part_count);
    layer->keys = arena_alloc(&cache->memory, layer->part_count, sizeof *layer->keys);
    layer->values = arena_alloc(&cache->memory, layer->part_count, sizeof *layer->values);
    if (!layer->keys || !layer->values ||
        !ARRAY_RESERVE(ranges->items, ranges->capacity, ranges->count + 2 * (size_t)layer->part_count) ||
        !ranges->items)
        return FAIL_MEMORY(error);
    for (uint32_t p = 0; p < layer->part_count; p++) {
        uint32_t heads = MIN(layer->heads_per_part, shape.heads - p * layer->heads_per_part);
        layer->keys[p].bytes = layer->values[p].bytes = part_bytes(model, shape, heads, cache->desc);
        ranges->items[ranges->count++] = &layer->keys[p];
        ranges->items[ranges->count++] = &layer->values[p];
    }
    return true;
}

static bool lay_out_states(nn_cache *cache, const nn_loader *model, range_list *ranges, gnl_error *error) {
    cache->states = arena_alloc(&cache->memory, model->state_count, sizeof *cache->states);
    for (size_t i = 0; i < model->state_count; i++) {
        if (!cache->states || !ARRAY_RESERVE(ranges->items, ranges->capacity, ranges->count + 1) || !ranges->items)
            return FAIL_MEMORY(error);
        cache->states[i].bytes = state_bytes(model, i, cache->desc);
        ranges->items[ranges->count++] = &cache->states[i];
    }
    return true;
}

bool nn_cache_create(nn_cache *cache, gnl_device *device, const nn_loader *model, nn_cache_desc desc,
                     gnl_error *error) {
    *cache = (nn_cache){.desc = desc,
                        .recurrent = model->state_count > 0,
                        .bytes = model->byte_cache,
                        .spare = desc.context,
                        .first_wrap = desc.context};
    cache->layers = arena_alloc(&cache->memory, model->cache_count, sizeof *cache->layers);
    range_list ranges = {0};
    bool made = cache->layers || FAIL_MEMORY(error);
    for (size_t i = 0; made && i < model->cache_count; i++)
        made = lay_out(cache, model, i, &ranges, error);
    made = made && lay_out_states(cache, model, &ranges, error) &&
           slabs_allocate(&cache->buffers, device, ranges.items, ranges.count, error);
    free((void *)ranges.items);
    if (!made)
        nn_cache_free(cache, device);
    return made;
}

void nn_cache_free(nn_cache *cache, gnl_device *device) {
    slabs_free(&cache->buffers, device);
    arena_free(&cache->memory);
    *cache = (nn_cache){0};
}

void nn_cache_will_write(nn_cache *cache, uint32_t position, uint32_t count) {
    cache->reach = MAX(position ? cache->reach : 0, position + count);
}

bool nn_cache_can_resume(const nn_cache *cache, uint32_t position) {
    return cache->reach <= cache->first_wrap || position + cache->spare >= cache->reach;
}
