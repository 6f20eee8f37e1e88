// Chooses the attention kernels: flash attention for many queries, and for one query a search of the cache that
// is split among workgroups when the cache is long.
#include "base/numbers.h"
#include "ops/ops.h"
#include "ops/tensor_cores/kernels.h"

enum { QUERIES, KEYS, VALUES, LAST_KEYS, OPTIONAL }; // then the pages, the slots and the sinks or biases, if any

enum { MERGE_THREADS = 32 };

typedef struct attention {
    attention_desc desc;
    uint32_t heads, heads_per_key;
    uint32_t depth; // no query sees more keys
    uint32_t splits;
} attention;

// Defines ops/attention_keys.wgsl.
static void define_keys(kernel *k, const gnl_tensor *node) {
    const attention *a = node->parameters;
    kernel_read(k, "queries", node->sources[QUERIES]);
    kernel_read(k, "keys", node->sources[KEYS]);
    kernel_read(k, "values", node->sources[VALUES]);
    kernel_read(k, "last_keys", node->sources[LAST_KEYS]);
    if (a->splits > 1)
        kernel_write(k, "out", node);
    if (a->desc.pages) {
        kernel_read(k, "pages", a->desc.pages);
        kernel_read(k, "slots", a->desc.slots);
        kernel_set(k, "SLOT_PAGES", a->desc.slot_pages);
    }
    if (a->desc.sinks)
        kernel_read(k, "sinks", a->desc.sinks);
    if (a->desc.distance_biases)
        kernel_read(k, "distance_biases", a->desc.distance_biases);
    kernel_set(k, "ADJUSTS_SCORES", a->desc.distance_biases != NULL);
    kernel_set(k, "PAGE", a->desc.pages ? ATTENTION_PAGE : 0);
    kernel_set(k, "SINKS", a->desc.sinks != NULL);
    kernel_set(k, "HEAD_SIZE", a->desc.head_size);
    kernel_set(k, "HEADS", a->heads);
    kernel_set(k, "HEADS_PER_KEY", a->heads_per_key);
    kernel_set(k, "WINDOW", a->desc.window);
    kernel_set(k, "RING", a->desc.ring);
    kernel_set(k, "RANGES", a->desc.ranges);
    kernel_set(k, "INDEX_BITS", a->desc.ahead ? ATTENTION_INDEX_BITS : 0);
    kernel_set(k, "CACHE_ROWS", a->depth);
    kernel_set(k, "BYTE_CACHE", node->sources[KEYS]->type == TENSOR_Q8);
    kernel_set(k, "FLOAT_CACHE", node->sources[KEYS]->type == TENSOR_F32);
    kernel_set(k, "CACHE_BLOCKS", node->sources[KEYS]->shape[0] / 32);
    kernel_set(k, "CACHE_ROW_WORDS", (int64_t)tensor_q8_row_bytes(node->sources[KEYS]->shape[0]) / 4);
    kernel_set_float(k, "SCALE", a->desc.scale * 1.44269504F); // for exp2
    kernel_set(k, "QUERY_ROWS", node->shape[1]);
    kernel_expand(k, "ops/attention_keys.wgsl");
    k->needs = (kernel_needs){.key_bytes =
                                  2.0 * (double)tensor_span_bytes(node->sources[KEYS]) / node->sources[KEYS]->shape[1],
                              .key_products = 2.0 * a->heads * a->desc.head_size,
                              .window = a->desc.window};
    k->cost = 4.0 * a->heads * a->desc.head_size * a->depth * node->shape[1];
}

static attention_size size_of(const attention *a, uint32_t queries) {
    return (attention_size){queries, a->heads, a->desc.head_size};
}

static void generate_tensor_cores(kernel *k, const gnl_tensor *node) {
    const attention *a = node->parameters;
    define_keys(k, node);
    tensor_cores_generate_attention(k, size_of(a, node->shape[1]), a->splits);
}

static void generate_prefill(kernel *k, const gnl_tensor *node) {
    define_keys(k, node);
    attention_generate_prefill(k, size_of(node->parameters, node->shape[1]));
}

static void generate_decode(kernel *k, const gnl_tensor *node) {
    const attention *a = node->parameters;
    define_keys(k, node);
    attention_generate_decode(k, size_of(a, node->shape[1]), a->heads_per_key, a->splits);
}

static void generate_merge(kernel *k, const gnl_tensor *node) {
    const attention *a = node->parameters;
    kernel_launch_quads(k, tensor_shape_of(node), MERGE_THREADS);
    kernel_read(k, "partial", node->sources[0]);
    kernel_set(k, "HEAD_SIZE", a->desc.head_size);
    kernel_set(k, "SPLITS", a->splits);
    kernel_set(k, "HEADS", a->heads);
    kernel_set(k, "QUERY_ROWS", node->shape[1]);
    kernel_expand(k, "ops/attention_merge.wgsl");
}

static bool heads_are_whole_blocks(const gnl_tensor *node) {
    return ((const attention *)node->parameters)->desc.head_size % 32 == 0;
}

static const op prefill_op = {.name = "attention_prefill", .kind = OP_HEAVY, .generate = generate_prefill};
static const op tensor_cores_op = {
    .name = "attention_tensor_cores", .kind = OP_HEAVY, .generate = generate_tensor_cores};
static const op tensor_cores_split_op = {
    .name = "attention_tensor_cores", .kind = OP_OPAQUE, .generate = generate_tensor_cores};
static const op decode_op = {
    .name = "attention_decode", .kind = OP_HEAVY, .generate = generate_decode, .emits_blocks = heads_are_whole_blocks};
static const op split_op = {.name = "attention_split", .kind = OP_OPAQUE, .generate = generate_decode};
static const op merge_op = {
    .name = "attention_merge", .kind = OP_HEAVY, .generate = generate_merge, .emits_blocks = op_always};

static bool is_cache(const gnl_tensor *cache) {
    bool halves =
        cache->type == TENSOR_F16 && cache->stride[0] == 1 && cache->stride[1] % 8 == 0 && cache->offset % 8 == 0;
    bool bytes = cache->type == TENSOR_Q8 && cache->shape[0] % 32 == 0;
    return (halves || bytes || cache->type == TENSOR_F32) && tensor_rows(cache) == cache->shape[1];
}

gnl_tensor *op_attention(gnl_tensor *queries, gnl_tensor *keys, gnl_tensor *values, gnl_tensor *last_keys,
                         attention_desc desc) {
    if (!queries || !keys || !values || !last_keys)
        return NULL;
    gnl_graph *graph = queries->graph;
    uint32_t size = desc.head_size;
    if (!op_require(graph, size && size % 8 == 0 && size <= ATTENTION_MAX_HEAD_SIZE,
                    "attention needs a head size that is a multiple of 8, up to 512") ||
        !op_require(
            graph,
            op_is_float(queries) && tensor_rows(queries) == queries->shape[1] && is_cache(keys) && is_cache(values) &&
                keys->type == values->type && tensor_same_shape(keys, values) && keys->shape[0] % size == 0 &&
                queries->shape[0] % keys->shape[0] == 0 && op_is_index(last_keys, queries->shape[1]) &&
                (!desc.pages || op_is_index(desc.slots, desc.apart ? queries->shape[1] : desc.slots->shape[1])),
            "attention takes rows of whole heads, F32, Q8 or aligned F16 keys and values, and a last key per query"))
        return NULL;

    uint32_t rows = queries->shape[1], depth = desc.pages ? desc.depth : keys->shape[1];
    attention a = {desc, queries->shape[0] / size, queries->shape[0] / keys->shape[0], depth, 1};
    node_desc node = {.op = rows > 1 && !desc.apart ? &prefill_op : &decode_op,
                      .shape = tensor_shape_of(queries),
                      .batched = queries->batched,
                      .sources = {queries, keys, values, last_keys, desc.pages, desc.pages ? desc.slots : NULL},
                      .parameters = &a,
                      .parameter_bytes = sizeof a};
    node.sources[OPTIONAL + (desc.pages ? 2 : 0)] = desc.sinks ? desc.sinks : desc.distance_biases;
    bool long_cache = depth > ATTENTION_SHORT_CACHE && graph->caps.kind != GPU_CPU;
    if (node.op == &prefill_op && keys->type != TENSOR_F32 &&
        tensor_cores_suit_attention(&graph->caps, size_of(&a, rows))) {
        node.op = &tensor_cores_op;
        a.splits = long_cache && !desc.ranges ? tensor_cores_attention_splits(&graph->caps, size_of(&a, rows)) : 1;
    } else if (node.op == &decode_op) {
        a.splits = attention_decode_splits(&graph->caps, rows, depth);
    }
    if (a.splits == 1)
        return graph_node(graph, &node);

    node_desc split = node;
    split.op = node.op == &tensor_cores_op ? &tensor_cores_split_op : &split_op;
    split.shape = SHAPE(a.heads * a.splits * (size + 4), rows);
    node.op = &merge_op;
    memset((void *)node.sources, 0, sizeof node.sources);
    node.sources[0] = graph_node(graph, &split);
    return graph_node(graph, &node);
}
