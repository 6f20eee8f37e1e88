#include "base/array.h"
#include "base/numbers.h"
#include "nn/layers.h"

#include <math.h>

enum { QUERY, KEY, VALUE };

nn_attention_weights nn_load_attention(nn_loader *loader, const nn_attention_desc *desc) {
    nn_attention_weights weights = {.rope = desc->rope,
                                    .heads = desc->heads,
                                    .key_heads = desc->key_heads,
                                    .window = desc->window,
                                    .cache_layer = loader->cache_count};
    if (desc->heads % desc->key_heads || desc->heads > 4096)
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "the model's settings give %u attention heads for %u key heads; download "
                    "or convert the model again",
                    desc->heads, desc->key_heads);
    if (nn_failed(loader))
        return weights;
    uint32_t size = desc->rope->head_size;
    nn_pairing pairing = desc->split_pairs ? (nn_pairing){size, desc->rope->rotated} : (nn_pairing){0};
    const nn_output_desc outputs[] = {[QUERY] = {desc->query, desc->heads * size, pairing},
                                      [KEY] = {desc->key, desc->key_heads * size, pairing},
                                      [VALUE] = {.name = desc->value, .rows = desc->key_heads * size}};
    weights.inputs = nn_load_joined(loader, desc->width, outputs, COUNT_OF(outputs));
    weights.output = nn_load_linear(loader, desc->output, desc->heads * size, desc->width);
    if (ARRAY_RESERVE(loader->caches, loader->cache_capacity, loader->cache_count + 1))
        loader->caches[loader->cache_count++] = (nn_cache_shape){desc->key_heads, size};
    else
        (void)FAIL_MEMORY(&loader->error);
    return weights;
}

// Stores the new rows, and returns the rows that this plan can reach.
static gnl_tensor *remember(nn_builder *b, gpu_range memory, gnl_tensor *rows) {
    if (!rows)
        return NULL;
    gnl_tensor *cache = graph_external(b->graph, TENSOR_F16, SHAPE(rows->shape[0], b->depth), memory);
    return gnl_set_rows(cache, rows, b->positions);
}

gnl_tensor *nn_attention(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *x) {
    uint32_t size = weights->rope->head_size, sharing = weights->heads / weights->key_heads;
    gnl_tensor *table = graph_external(b->graph, TENSOR_U32, SHAPE(size), weights->rope->table->parts[0]);
    gnl_tensor *inputs[NN_MAX_OUTPUTS];
    nn_apply_joined(b, &weights->inputs, x, inputs);
    gnl_tensor *queries = gnl_rope(inputs[QUERY], b->positions, table);
    gnl_tensor *keys = gnl_rope(inputs[KEY], b->positions, table);

    const nn_cache_layer *cache = &b->cache->layers[weights->cache_layer];
    attention_desc desc = {.head_size = size, .window = weights->window, .scale = 1 / sqrtf((float)size)};
    gnl_tensor *mixed = cache->part_count > 1 ? nn_scratch_like(b, x, weights->heads * size) : NULL;
    for (uint32_t part = 0; part < cache->part_count; part++) {
        uint32_t first = part * cache->heads_per_part * size;
        uint32_t width = MIN(cache->heads_per_part * size, weights->key_heads * size - first);
        gnl_tensor *all_keys = remember(b, cache->keys[part], gnl_slice(keys, 0, first, width));
        gnl_tensor *all_values = remember(b, cache->values[part], gnl_slice(inputs[VALUE], 0, first, width));
        gnl_tensor *heads = gnl_attention(gnl_slice(queries, 0, first * sharing, width * sharing), all_keys, all_values,
                                          b->positions, desc);
        if (cache->part_count == 1)
            mixed = heads;
        else
            gnl_copy(gnl_slice(mixed, 0, first * sharing, width * sharing), heads);
    }
    return nn_apply(b, &weights->output, mixed);
}
