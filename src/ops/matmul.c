// Chooses the kernel for a product with a weight matrix.
#include "base/numbers.h"
#include "ops/ops.h"
#include "ops/product_kernels.h"
#include "ops/tensor_cores/kernels.h"

// After the input come, where there are any: a norm's weight, a routing's table or stacked matrices, and then the
// sources of a low-rank term.
enum { WEIGHTS, INPUT, NORM_WEIGHT };

enum { REDUCTION_BYTES = 8192 }; // of a matvec's shared memory, at most

// The input is then the norm's own: see ops/matvec_norm.wgsl.
static bool is_normed(const gnl_tensor *node) {
    return node->sources[NORM_WEIGHT] && op_is_float(node->sources[NORM_WEIGHT]);
}

static gnl_tensor *const *last_sources(const gnl_tensor *node) {
    return node->sources + NORM_WEIGHT + is_normed(node);
}

static const low_rank_desc *term_of(const gnl_tensor *node) {
    return &((const product *)node->parameters)->term;
}

static bool is_stacked(const gnl_tensor *node) {
    return *last_sources(node) && (*last_sources(node))->type == TENSOR_WEIGHTS;
}

// What leads a product to its experts. NULL for a plain matrix.
static const gnl_tensor *table_of(const gnl_tensor *node) {
    return is_stacked(node) || term_of(node)->rank ? NULL : *last_sources(node);
}

static bool takes_bytes(const gnl_tensor *weights) {
    const gpu_caps *caps = &weights->graph->caps;
    return weights->format->integer && caps->packed_dot && caps->kind != GPU_CPU;
}

static bool takes_matvec(const gnl_tensor *weights, uint32_t tokens, const product *desc) {
    if (desc->chosen)
        return !desc->tile_tokens;
    // A token's 32 floats for a piece of integers take so many registers that more than two would spill.
    uint32_t most = weights->format->integer ? 2 : MATVEC_MAX_TOKENS;
    return weights->graph->caps.kind == GPU_CPU || tokens <= (takes_bytes(weights) ? 1 : most);
}

bool product_is_tiled(const gnl_tensor *x) {
    return tensor_rows(x) > FEW_MAX_TOKENS && x->graph->caps.kind != GPU_CPU;
}

typedef void product_generator(kernel *k, const product_job *job);

static product_generator *choose_kernel(const gpu_caps *caps, const product_job *job) {
    if (takes_matvec(job->node->sources[WEIGHTS], job->tokens, job->desc))
        return product_generate_matvec;
    if (job->routed)
        return job->desc->tile_tokens <= FEW_MAX_TILE ? product_generate_few : product_generate_tiled;
    uint32_t most = job->packed && job->format->quick ? gpu_tuned(caps, KNOB_FEW_LONGEST) : FEW_MAX_TOKENS;
    return job->tokens <= most ? product_generate_few : product_generate_tiled;
}

static void generate(kernel *k, const gnl_tensor *node) {
    const gnl_tensor *weights = node->sources[WEIGHTS], *x = node->sources[INPUT];
    product_job job = {.node = node,
                       .desc = node->parameters,
                       .format = weights->format,
                       .norm_weight = is_normed(node) ? node->sources[NORM_WEIGHT] : NULL,
                       .rows = node->shape[0],
                       .tokens = tensor_rows(node),
                       .matrices = k->twin ? 2 : 1,
                       .packed = takes_bytes(weights),
                       .routed = table_of(node) != NULL,
                       .ends_norm = x->squares};
    for (uint32_t i = 0;
         i + 1 < MATMUL_MAX_STACKED && last_sources(node)[i] && last_sources(node)[i]->type == TENSOR_WEIGHTS; i++)
        job.below[i] = last_sources(node)[i];
    product_generator *generator = choose_kernel(k->caps, &job);
    // Tiles of floats take so much shared memory that they cut pieces short.
    job.piece_values = generator == product_generate_tiled && !job.packed ? 8 : quant_piece_values(job.format);
    job.pieces = (job.desc->tile_tokens ? weights : x)->shape[0] / job.piece_values;

    op_weights(k, weights, k->twin ? k->twin->sources[WEIGHTS] : NULL);
    kernel_read(k, "x", x);
    kernel_set(k, "PACKED", job.packed);
    kernel_set(k, "NORMED", is_normed(node));
    kernel_pass(k, "X_ROWS", tensor_rows(x));
    kernel_set(k, "X_ROW_VECTORS", (int64_t)tensor_q8_row_bytes(x->shape[0]) / 16);
    kernel_set(k, "PIECE", job.piece_values);
    kernel_set(k, "PIECES", x->shape[0] / job.piece_values);
    kernel_set(k, "INTERLEAVED", x->op == &op_interleave);
    kernel_expand(k, "ops/activations.wgsl");
    kernel_expand(k, "ops/piece_dots.wgsl");
    k->cost = (double)x->shape[0] * job.rows * job.tokens * job.matrices;
    product_route(k, node, table_of(node));
    generator(k, &job);
}

static bool emits_blocks(const gnl_tensor *node) {
    return node->graph->caps.kind != GPU_CPU;
}

static bool can_pair(const gnl_tensor *node, const gnl_tensor *twin) {
    return node->sources[INPUT] == twin->sources[INPUT] && node->sources[NORM_WEIGHT] == twin->sources[NORM_WEIGHT] &&
           table_of(node) == table_of(twin) && !is_stacked(node) && !is_stacked(twin) &&
           memcmp(term_of(node), term_of(twin), sizeof(low_rank_desc)) == 0 &&
           ((const product *)node->parameters)->epsilon == ((const product *)twin->parameters)->epsilon &&
           node->sources[WEIGHTS]->format == twin->sources[WEIGHTS]->format && tensor_same_shape(node, twin);
}

static const op matmul_op = {
    .name = "matmul", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks, .can_pair = can_pair};

// Every workgroup repeats the norm, which pays only while they are few. Unpacking weights to floats leaves no registers
// for it.
static bool can_hold_norm(const gnl_tensor *weights, uint32_t columns, const gnl_tensor *x) {
    const gpu_caps *caps = &x->graph->caps;
    bool packed = takes_bytes(weights);
    return tensor_rows(x) == 1 && caps->kind != GPU_CPU && columns <= gpu_tuned(caps, KNOB_MATVEC_NORM_ROWS) &&
           x->shape[0] <= 8192 && packed == weights->format->integer &&
           (packed || matvec_norm_bytes(x->shape[0], packed) + REDUCTION_BYTES <= caps->max_workgroup_bytes);
}

// ops/matmul_few.wgsl does that, and reads the sums of squares four at a time.
static bool can_end_norm(const gnl_tensor *x) {
    return tensor_rows(x) > 1 && tensor_rows(x) <= FEW_MAX_TOKENS && x->shape[0] % 128 == 0 && x->shape[0] <= 16384;
}

gnl_tensor *op_matmul(gnl_tensor *weights, gnl_tensor *x) {
    if (!weights || !x ||
        !op_require(x->graph,
                    weights->type == TENSOR_WEIGHTS && tensor_rows(weights) == weights->shape[1] && op_is_float(x) &&
                        weights->shape[0] == x->shape[0],
                    "matmul takes a weight matrix and a float tensor of the same width"))
        return NULL;
    return product_node(weights, x, NULL, weights->shape[1], (product){0});
}

enum { MAX_LAST_SOURCES = TENSOR_MAX_SOURCES - NORM_WEIGHT - 1 };

// `last` has the sources after any norm's weight.
static gnl_tensor *add_product(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *const last[MAX_LAST_SOURCES],
                               uint32_t columns, product desc) {
    tensor_shape shape = tensor_shape_of(x);
    shape.sizes[0] = columns;
    bool packed = takes_bytes(weights), matvec = takes_matvec(weights, tensor_rows(x), &desc);
    op_norm norm = {0};
    node_desc node = {.op = &matmul_op,
                      .shape = shape,
                      .batched = x->batched,
                      .sources = {weights, x},
                      .parameters = &desc,
                      .parameter_bytes = sizeof desc};
    if (can_hold_norm(weights, columns, x) && op_match_norm(x, &norm)) {
        node.sources[INPUT] = norm.input;
        node.sources[NORM_WEIGHT] = norm.weight;
    } else if (packed && !desc.chosen && can_end_norm(x) && op_match_norm(x, &norm)) {
        node.sources[INPUT] = op_norm_input(x, norm);
    } else if (packed) {
        node.sources[INPUT] = op_quantize(x);
    } else if (matvec && weights->format->integer && x->graph->caps.kind != GPU_CPU) {
        node.sources[INPUT] = product_interleave(x);
    }
    desc.epsilon = norm.epsilon;
    gnl_tensor **rest = node.sources + NORM_WEIGHT + (node.sources[NORM_WEIGHT] != NULL);
    for (uint32_t i = 0; i < MAX_LAST_SOURCES; i++)
        rest[i] = last[i];
    return graph_node(x->graph, &node);
}

gnl_tensor *product_node(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc) {
    if (tensor_cores_suit_product(weights, x, desc))
        return tensor_cores_product(weights, x, table, columns, desc);
    return add_product(weights, x, (gnl_tensor *[MAX_LAST_SOURCES]){table}, columns, desc);
}

bool matmul_can_stack(gnl_tensor *const *weights, uint32_t count, const gnl_tensor *x) {
    // WebGPU's default of 8 bindings is just enough for one matrix, its norm, RoPE and the cache.
    bool can = x && count <= MATMUL_MAX_STACKED && x->graph->caps.max_bindings >= 7 + count;
    for (uint32_t i = 0; can && i < count; i++)
        can = weights[i] && weights[i]->shape[0] == x->shape[0] && (i + 1 == count || weights[i]->shape[1] % 32 == 0) &&
              weights[i]->format->integer == weights[0]->format->integer;
    return can && takes_matvec(weights[0], tensor_rows(x), &(product){0});
}

gnl_tensor *matmul_stacked(gnl_tensor *const *weights, uint32_t count, gnl_tensor *x) {
    gnl_tensor *below[MAX_LAST_SOURCES] = {0};
    uint32_t columns = weights[0]->shape[1];
    for (uint32_t i = 1; i < count; columns += weights[i++]->shape[1])
        below[i - 1] = weights[i];
    return add_product(weights[0], x, below, columns, (product){0});
}

bool matmul_can_adapt(gnl_tensor *const *weights, uint32_t count, const gnl_tensor *x, const low_rank *term) {
    bool can = x && weights[0] && term->down && term->up && tensor_rows(x) == 1 && x->graph->caps.kind != GPU_CPU &&
               count - 1 + TERM_SOURCES <= MAX_LAST_SOURCES &&
               x->graph->caps.max_bindings >= 3 + TERM_SOURCES + count &&
               term->down->format->integer == weights[0]->format->integer &&
               (count == 1 || matmul_can_stack(weights, count, x));
    for (uint32_t i = 1; i < LOW_RANK_MAX_OUTPUTS && term->desc.ends[i]; i++)
        can &= term->desc.ends[i - 1] % 4 == 0;
    return can;
}

gnl_tensor *matmul_adapted(gnl_tensor *const *weights, uint32_t count, gnl_tensor *x, const low_rank *term) {
    gnl_tensor *last[MAX_LAST_SOURCES] = {0}, **sources = last + count - 1;
    for (uint32_t i = 1; i < count; i++)
        last[i - 1] = weights[i];
    sources[TERM_EXCHANGE] = term->exchange;
    sources[TERM_DOWN] = term->down;
    sources[TERM_UP] = term->up;
    return term->exchange ? add_product(weights[0], x, last, term->up->shape[1], (product){.term = term->desc}) : NULL;
}
