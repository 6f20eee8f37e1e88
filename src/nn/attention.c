#include "base/array.h"
#include "base/numbers.h"
#include "nn/layers.h"

#include <math.h>

enum { QUERY, KEY, VALUE };

// A layer without RoPE takes GGUF's order too, so that one adapter fits both.
static nn_pairing pairing_of_halves(const nn_attention_desc *desc) {
    if (desc->rope)
        return (nn_pairing){desc->head_size, desc->rope->rotated};
    return desc->gguf_reorders ? (nn_pairing){desc->head_size, desc->head_size} : (nn_pairing){0};
}

nn_pairing nn_pairing_of(const nn_attention_desc *desc) {
    return desc->split_pairs ? pairing_of_halves(desc) : (nn_pairing){0};
}

void nn_pair_as_llama(const nn_loader *loader, nn_attention_desc *desc) {
    desc->split_pairs = !nn_is_gguf(loader);
    desc->gguf_reorders = true;
}

nn_attention_weights nn_load_heads(nn_loader *loader, const nn_attention_desc *desc) {
    nn_attention_weights weights = {.desc = *desc, .cache_layer = loader->cache_count};
    uint32_t size = desc->head_size;
    nn_check_head_size(loader, size);
    if (desc->heads % desc->key_heads || desc->heads > 4096)
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "the model's settings give %u attention heads for %u key heads; download "
                    "or convert the model again",
                    desc->heads, desc->key_heads);
    if (nn_failed(loader))
        return weights;
    if (desc->scale == 0)
        weights.desc.scale = 1 / sqrtf((float)size);
    if (desc->query_norm.gguf)
        weights.query_norm = nn_load_head_norm(loader, desc->query_norm, size, desc->epsilon, nn_pairing_of(desc));
    if (desc->key_norm.gguf && !desc->shared)
        weights.key_norm = nn_load_head_norm(loader, desc->key_norm, size, desc->epsilon, nn_pairing_of(desc));
    if (desc->shared)
        weights.cache_layer = desc->shared->cache_layer;
    else if (ARRAY_RESERVE(loader->caches, loader->cache_capacity, loader->cache_count + 1))
        loader->caches[loader->cache_count++] = (nn_cache_shape){desc->key_heads, size, desc->window};
    else
        (void)FAIL_MEMORY(&loader->error);
    return weights;
}

nn_attention_weights nn_load_attention(nn_loader *loader, const nn_attention_desc *desc) {
    nn_attention_weights weights = nn_load_heads(loader, desc);
    if (nn_failed(loader))
        return weights;
    uint32_t query_rows = desc->heads * desc->head_size, key_rows = desc->key_heads * desc->head_size;
    nn_output_desc outputs[] = {[QUERY] = {.name = desc->query, .rows = query_rows, .pairing = nn_pairing_of(desc)},
                                [KEY] = {.name = desc->key, .rows = key_rows, .pairing = nn_pairing_of(desc)},
                                [VALUE] = {.name = desc->value, .rows = key_rows}};
    if (desc->gguf_reorders)
        outputs[QUERY].folder_pairing = outputs[KEY].folder_pairing = pairing_of_halves(desc);
    for (uint32_t i = 0, row = 0; desc->fused && i < COUNT_OF(outputs); row += outputs[i++].rows) {
        outputs[i].name = desc->query;
        outputs[i].first_row = row;
        outputs[i].fused_rows = query_rows + 2 * key_rows;
    }
    weights.inputs = nn_load_joined(loader, desc->width, outputs, desc->shared ? 1 : COUNT_OF(outputs));
    weights.output = nn_load_linear(loader, desc->output, query_rows, desc->width);
    return weights;
}

// Queries and keys that lie side by side take one dispatch.
static void norm_heads(nn_builder *b, const nn_attention_weights *weights, gnl_tensor **queries, gnl_tensor **keys) {
    const nn_attention_desc *desc = &weights->desc;
    gnl_tensor *q = *queries, *k = *keys;
    if (q && k && q->root == k->root && q->offset + q->shape[0] == k->offset) {
        uint32_t query_width = q->shape[0], key_width = k->shape[0];
        gnl_tensor *both = gnl_slice(q->root, 0, (uint32_t)q->offset, query_width + key_width);
        both = op_head_norm(both, desc->head_size, desc->epsilon);
        q = gnl_slice(both, 0, 0, query_width);
        k = gnl_slice(both, 0, query_width, key_width);
    } else {
        q = op_head_norm(q, desc->head_size, desc->epsilon);
        k = op_head_norm(k, desc->head_size, desc->epsilon);
    }
    *queries = gnl_mul(q, nn_vector(b, weights->query_norm.weight));
    *keys = k ? gnl_mul(k, nn_vector(b, weights->key_norm.weight)) : NULL;
}

// Stores the new rows, if there are any, and returns the rows that this plan can reach.
static gnl_tensor *remember(nn_builder *b, gpu_range memory, tensor_shape shape, gnl_tensor *rows) {
    gnl_tensor *cache = graph_external(b->graph, b->cache->bytes ? TENSOR_Q8 : TENSOR_F16, shape, memory);
    return rows ? (shape.sizes[1] < b->depth ? op_set_ring_rows : op_set_rows)(cache, rows, b->cache_rows) : cache;
}

// Riders attend apart, and their results then replace the zeros that the chunk's kernel gave for their rows.
static gnl_tensor *attend_with_riders(nn_builder *b, gnl_tensor *queries, gnl_tensor *keys, gnl_tensor *values,
                                      attention_desc desc) {
    const nn_riders *riders = &b->riders;
    uint32_t most = riders->rows->shape[1];
    desc.slots = riders->chunk_slot;
    gnl_tensor *mixed =
        op_attention(queries, keys, values, desc.ahead ? b->spans.last_keys : riders->chunk_last_keys, desc);
    desc.ahead = false;
    desc.apart = true;
    desc.slots = gnl_slice(b->slots, 1, 0, most);
    gnl_tensor *apart = op_attention(gnl_slice(queries, 1, 0, most), keys, values, riders->last_keys, desc);
    return op_set_rows(mixed, apart, riders->rows);
}

static gnl_tensor *attend_cached(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *queries,
                                 gnl_tensor *keys, gnl_tensor *values) {
    const nn_attention_desc *a = &weights->desc;
    const nn_cache_layer *cache = &b->cache->layers[weights->cache_layer];
    uint32_t size = a->head_size, sharing = a->heads / a->key_heads;
    attention_desc desc = {.head_size = size,
                           .window = a->window,
                           .scale = a->scale,
                           .ring = cache->rows < b->depth,
                           .ahead = b->spans.attention == SPANS_BOTH_WAYS ||
                                    (b->spans.attention == SPANS_BOTH_WAYS_IN_WINDOWS && a->window),
                           .apart = b->apart,
                           .pages = b->pages,
                           .slots = b->slots,
                           .slot_pages = b->slot_pages,
                           .depth = b->depth};
    gnl_tensor *last_keys = desc.ahead ? b->spans.last_keys : b->last_keys;
    gnl_tensor *mixed = cache->part_count > 1 ? nn_scratch_like(b, queries, a->heads * size) : NULL;
    for (uint32_t part = 0; part < cache->part_count; part++) {
        uint32_t first = part * cache->heads_per_part * size;
        uint32_t width = MIN(cache->heads_per_part * size, a->key_heads * size - first);
        tensor_shape shape = SHAPE(width, b->pages ? cache->rows : MIN(cache->rows, b->depth));
        gnl_tensor *all_keys = remember(b, cache->keys[part], shape, gnl_slice(keys, 0, first, width));
        gnl_tensor *all_values = remember(b, cache->values[part], shape, gnl_slice(values, 0, first, width));
        if (weights->sinks)
            desc.sinks = gnl_slice(nn_vector(b, weights->sinks), 0, first / size * sharing, width / size * sharing);
        gnl_tensor *own = gnl_slice(queries, 0, first * sharing, width * sharing);
        gnl_tensor *heads = b->riders.rows ? attend_with_riders(b, own, all_keys, all_values, desc)
                                           : op_attention(own, all_keys, all_values, last_keys, desc);
        if (cache->part_count == 1)
            mixed = heads;
        else
            gnl_copy(gnl_slice(mixed, 0, first * sharing, width * sharing), heads);
    }
    return mixed;
}

static gnl_tensor *as_halves(nn_builder *b, gnl_tensor *x) {
    return x ? gnl_copy(graph_scratch(b->graph, TENSOR_F16, tensor_shape_of(x)), x) : NULL;
}

static gnl_tensor *attend_packed(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *queries,
                                 gnl_tensor *keys, gnl_tensor *values) {
    const nn_attention_desc *a = &weights->desc;
    if (!b->exact_keys || weights->inputs.outputs[0].matrix->format != &quant_f32) {
        keys = as_halves(b, keys);
        values = as_halves(b, values);
    }
    bool both_ways = a->window && b->near_ranges;
    attention_desc desc = {
        .head_size = a->head_size, .window = both_ways ? 0 : a->window, .scale = a->scale, .ranges = true};
    desc.distance_biases = weights->distance_biases ? nn_vector(b, weights->distance_biases) : NULL;
    return op_attention(queries, keys, values, both_ways ? b->near_ranges : b->ranges, desc);
}

static gnl_tensor *rotate(nn_builder *b, const nn_rope *rope, gnl_tensor *table, gnl_tensor *x) {
    if (rope->axes && b->places)
        return op_grid_rope(x, b->positions, table, b->places);
    return rope->long_divisors ? op_long_rope(x, b->positions, table, b->lengths, rope->short_length)
                               : op_rope(x, b->positions, table);
}

void nn_prepare_heads(nn_builder *b, const nn_attention_weights *weights, gnl_tensor **queries, gnl_tensor **keys,
                      gnl_tensor **values) {
    const nn_attention_desc *desc = &weights->desc;
    if (weights->query_norm.weight)
        norm_heads(b, weights, queries, keys);
    if (desc->value_norm)
        *values = op_head_norm(*values, desc->head_size, desc->epsilon);
    if (desc->rope) {
        const tensor_shape shape = SHAPE(desc->head_size, desc->rope->long_divisors || b->places ? 2 : 1);
        gnl_tensor *table = graph_external(b->graph, TENSOR_U32, shape, desc->rope->table->parts[0]);
        *queries = rotate(b, desc->rope, table, *queries);
        *keys = rotate(b, desc->rope, table, *keys);
    }
    if (desc->query_scale.strength != 0)
        *queries = op_scale_by_position(*queries, b->positions, desc->query_scale);
}

gnl_tensor *nn_attend(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *queries, gnl_tensor *keys,
                      gnl_tensor *values) {
    nn_prepare_heads(b, weights, &queries, &keys, &values);
    return (b->ranges ? attend_packed : attend_cached)(b, weights, queries, keys, values);
}

gnl_tensor *nn_attention(nn_builder *b, const nn_attention_weights *weights, gnl_tensor *x) {
    gnl_tensor *inputs[NN_MAX_OUTPUTS] = {0};
    nn_apply_joined(b, &weights->inputs, x, inputs);
    return nn_apply(b, &weights->output, nn_attend(b, weights, inputs[QUERY], inputs[KEY], inputs[VALUE]));
}
