// Chooses the kernel for a product with a weight matrix.
#include "base/numbers.h"
#include "ops/cores.h"
#include "ops/ops.h"
#include "ops/product_kernels.h"

enum { WEIGHTS, INPUT, NORM_WEIGHT };

// The input is then the norm's own: see ops/matvec_norm.wgsl.
static bool is_normed(const gnl_tensor *node) {
    return node->sources[NORM_WEIGHT] && op_is_float(node->sources[NORM_WEIGHT]);
}

// What leads a product to its experts comes last. NULL for a plain matrix.
static const gnl_tensor *table_of(const gnl_tensor *node) {
    return node->sources[NORM_WEIGHT + is_normed(node)];
}

static bool is_packed(const gnl_tensor *node) {
    return node->sources[INPUT]->type == TENSOR_Q8 || is_normed(node);
}

bool product_is_tiled(const gnl_tensor *x) {
    return tensor_rows(x) > FEW_MAX_TOKENS && x->graph->caps.kind != GPU_CPU;
}

typedef void product_generator(kernel *k, const product_job *job);

static product_generator *choose_kernel(const gpu_caps *caps, const product_job *job) {
    if (job->routed && job->desc->tile_tokens)
        return job->desc->tile_tokens <= FEW_MAX_TILE ? product_generate_few : product_generate_tiled;
    if (job->routed || caps->kind == GPU_CPU || job->tokens <= (job->packed ? 1 : MATVEC_MAX_TOKENS))
        return product_generate_matvec;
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
                       .packed = is_packed(node),
                       .routed = table_of(node) != NULL,
                       .ends_norm = x->squares};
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
    kernel_expand(k, "ops/activations.wgsl");
    k->cost = (double)x->shape[0] * job.rows * job.tokens * job.matrices;
    product_route(k, node, table_of(node));
    generator(k, &job);
}

static bool emits_blocks(const gnl_tensor *node) {
    return node->graph->caps.kind != GPU_CPU;
}

static bool can_pair(const gnl_tensor *node, const gnl_tensor *twin) {
    return node->sources[INPUT] == twin->sources[INPUT] && node->sources[NORM_WEIGHT] == twin->sources[NORM_WEIGHT] &&
           table_of(node) == table_of(twin) &&
           ((const product *)node->parameters)->epsilon == ((const product *)twin->parameters)->epsilon &&
           node->sources[WEIGHTS]->format == twin->sources[WEIGHTS]->format && tensor_same_shape(node, twin);
}

static const op matmul_op = {
    .name = "matmul", .kind = OP_HEAVY, .generate = generate, .emits_blocks = emits_blocks, .can_pair = can_pair};

// Every workgroup repeats the norm, which pays only while they are few.
static bool can_hold_norm(uint32_t columns, const gnl_tensor *x) {
    return tensor_rows(x) == 1 && columns <= gpu_tuned(&x->graph->caps, KNOB_MATVEC_NORM_ROWS) && x->shape[0] <= 8192;
}

// ops/matmul_few.wgsl does that, and reads the sums of squares four at a time.
static bool can_end_norm(const gnl_tensor *x) {
    return tensor_rows(x) > 1 && tensor_rows(x) <= FEW_MAX_TOKENS && x->shape[0] % 128 == 0 && x->shape[0] <= 16384;
}

gnl_tensor *gnl_matmul(gnl_tensor *weights, gnl_tensor *x) {
    if (!weights || !x ||
        !op_require(x->graph,
                    weights->type == TENSOR_WEIGHTS && tensor_rows(weights) == weights->shape[1] && op_is_float(x) &&
                        weights->shape[0] == x->shape[0],
                    "matmul takes a weight matrix and a float tensor of the same width"))
        return NULL;
    return product_node(weights, x, NULL, weights->shape[1], (product){0});
}

gnl_tensor *product_node(gnl_tensor *weights, gnl_tensor *x, gnl_tensor *table, uint32_t columns, product desc) {
    if (cores_suit_product(weights, x, desc))
        return cores_product(weights, x, table, columns, desc);
    const gpu_caps *caps = &x->graph->caps;
    tensor_shape shape = tensor_shape_of(x);
    shape.sizes[0] = columns;
    bool packed = weights->format->integer && caps->packed_dot && caps->kind != GPU_CPU;
    op_norm norm = {0};
    node_desc node = {.op = &matmul_op,
                      .shape = shape,
                      .batched = x->batched,
                      .sources = {weights, x, table},
                      .parameters = &desc,
                      .parameter_bytes = sizeof desc};
    if (packed && can_hold_norm(columns, x) && op_match_norm(x, &norm)) {
        node.sources[INPUT] = norm.input;
        node.sources[NORM_WEIGHT] = norm.weight;
        node.sources[NORM_WEIGHT + 1] = table;
        desc.epsilon = norm.epsilon;
    } else if (packed && !table && can_end_norm(x) && op_match_norm(x, &norm)) {
        node.sources[INPUT] = op_norm_input(x, norm);
        desc.epsilon = norm.epsilon;
    } else if (packed) {
        node.sources[INPUT] = gnl_quantize(x);
    }
    return graph_node(x->graph, &node);
}
