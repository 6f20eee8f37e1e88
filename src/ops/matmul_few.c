// Shapes ops/matmul_few.wgsl.
#include "base/numbers.h"
#include "ops/product_kernels.h"

enum { BLOCK = 32 };

// A workgroup of `across` by `depth` threads. Each has `rows` rows of each matrix for all `tokens` tokens.
typedef struct few_shape {
    uint32_t across, depth, rows, tokens;
} few_shape;

static uint64_t count_groups(const product_job *job, few_shape s) {
    if (job->routed)
        return (uint64_t)CEIL_DIV(job->desc->expert_rows, s.across * s.rows) * job->desc->tile_count;
    return (uint64_t)CEIL_DIV(job->rows, s.across * s.rows) * CEIL_DIV(job->tokens, s.tokens);
}

// With the partial sums of `held` tokens of each thread, which take the place of the activations in the end.
static uint32_t shared_bytes(const product_job *job, few_shape s, uint32_t held) {
    uint32_t slots = s.tokens * s.depth, threads = s.across * s.depth;
    uint32_t values = job->packed ? 32 : 4 * job->piece_values, scales = job->packed ? 1 + job->format->offsets : 0;
    uint32_t reduction = threads * 4;
    return MAX(slots * values, held * job->matrices * threads * 16) + slots * scales * 4 + reduction;
}

static few_shape choose_shape(const gpu_caps *caps, const product_job *job) {
    uint32_t enough = gpu_tuned(caps, KNOB_ENOUGH_GROUPS), rows = gpu_tuned(caps, KNOB_FEW_ROWS);
    few_shape s = {.across = BLOCK / rows, .rows = rows, .tokens = job->desc->tile_tokens};
    if (!job->routed) {
        s.tokens = MIN(power_of_two_above(job->tokens), gpu_tuned(caps, KNOB_FEW_TOKENS));
        if (s.tokens > 8 && (s.rows * job->matrices > 4 || count_groups(job, s) < enough))
            s.tokens = 8;
    }
    // Where there are enough of them, smaller workgroups hide each other's start and end.
    uint32_t threads = kernel_threads(caps, gpu_tuned(caps, KNOB_FEW_THREADS));
    if (threads > 128 && count_groups(job, s) >= 2 * (uint64_t)enough)
        threads /= 2;
    s.depth = MAX(threads / s.across, 1);
    // Short rows would leave threads idle in their last step.
    while (s.depth > 4 && ROUND_UP(job->pieces, s.depth) > job->pieces + job->pieces / 6) {
        s.depth /= 2;
        s.across *= 2;
    }
    while (s.depth > 1 && shared_bytes(job, s, 1) > caps->max_workgroup_bytes)
        s.depth /= 2;
    return s;
}

void product_generate_few(kernel *k, const product_job *job) {
    few_shape s = choose_shape(k->caps, job);
    uint32_t along = MIN(gpu_tuned(k->caps, KNOB_FEW_ALONG), s.depth);
    uint32_t folded = k->caps->subgroups ? MIN(MIN(along, s.tokens), 4) : 1; // subgroups have at least 4 lanes
    uint32_t held = s.tokens / folded;
    while (held > 1 && shared_bytes(job, s, held) > MIN(k->caps->max_workgroup_bytes, 24576))
        held /= 2;
    kernel_launch(k, (kernel_grid){s.across * s.depth, CEIL_DIV(job->rows, s.across * s.rows), s.tokens, job->tokens});
    if (job->routed) // any tile may be needed, however few the tokens
        product_launch_tiles(k, job->node, s.across * s.rows);
    kernel_set(k, "ACROSS", s.across);
    kernel_set(k, "DEPTH", s.depth);
    kernel_set(k, "ALONG", along);
    kernel_set(k, "ROWS", s.rows);
    kernel_set(k, "TOKENS", s.tokens);
    kernel_set(k, "FOLDED", folded);
    kernel_set(k, "HELD", held);
    kernel_expand(k, "ops/matmul_few.wgsl");
    k->name = "matmul_few";
}
