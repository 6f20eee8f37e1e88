// Shapes ops/matmul_few.wgsl.
#include "base/numbers.h"
#include "ops/product_kernels.h"

enum { BLOCK = 32, MOST_PARTIAL_SUMS = 1024 };

// A workgroup of `across` by `depth` threads. Each has `rows` rows of each matrix for all `tokens` tokens.
typedef struct few_shape {
    uint32_t across, depth, rows, tokens;
} few_shape;

static uint64_t count_groups(const product_job *job, few_shape s) {
    if (job->routed)
        return (uint64_t)CEIL_DIV(job->desc->expert_rows, s.across * s.rows) * job->desc->tile_count;
    return (uint64_t)CEIL_DIV(job->rows, s.across * s.rows) * CEIL_DIV(job->tokens, s.tokens);
}

// The workgroups of the busiest processor. It is enough if ten in eleven have any.
static uint64_t count_turns(const gpu_caps *caps, const product_job *job, few_shape s) {
    return CEIL_DIV(count_groups(job, s), gpu_tuned(caps, KNOB_ENOUGH_GROUPS) * 11 / 10);
}

// With the partial sums of `round_tokens` tokens of each thread.
static uint32_t shared_bytes(const product_job *job, few_shape s, uint32_t round_tokens) {
    uint32_t piece = job->packed ? 36 + 4U * job->format->offsets : 4 * job->piece_values;
    uint32_t threads = s.across * s.depth, padded_sums = 18 * round_tokens * job->matrices, reductions = 12;
    return 2 * s.tokens * s.depth * piece + threads * (padded_sums + reductions);
}

// Fewer tokens spread the work more evenly, but loading and decoding a piece takes as long as 2.5 tokens do.
static uint32_t choose_tokens(const gpu_caps *caps, const product_job *job, few_shape s) {
    uint32_t best = MIN(power_of_two_above(job->tokens), gpu_tuned(caps, KNOB_FEW_TOKENS));
    uint64_t least = UINT64_MAX;
    for (s.tokens = best; s.tokens >= 4; s.tokens /= 2) {
        uint64_t time = count_turns(caps, job, s) * (2 * s.tokens + 5);
        best = time < least ? s.tokens : best;
        least = MIN(time, least);
    }
    return best;
}

static few_shape widened(few_shape s) {
    return (few_shape){s.across * 2, s.depth / 2, s.rows, s.tokens};
}

static few_shape choose_shape(const gpu_caps *caps, const product_job *job) {
    uint32_t rows = MAX(gpu_tuned(caps, KNOB_FEW_ROWS) / job->matrices, 2);
    few_shape s = {.across = BLOCK / rows, .rows = rows};
    s.tokens = job->routed ? job->desc->tile_tokens : choose_tokens(caps, job, s);
    // A workgroup that has a processor to itself must keep it busy, with as many threads as there are registers for.
    uint64_t turns = count_turns(caps, job, s);
    uint32_t alone = s.tokens <= 4 ? 4 : 2;
    s.depth = MAX(kernel_threads(caps, gpu_tuned(caps, KNOB_FEW_THREADS) * (turns == 1 ? alone : 1)) / s.across, 1);
    // Twice the rows stage half as many activations.
    if (s.tokens > 8 && s.depth > 4 && (turns == 4 || turns == 6 || turns >= 8))
        s = widened(s);
    // Short rows would leave threads idle in their last step.
    while (s.depth > 4 && ROUND_UP(job->pieces, s.depth) > job->pieces + job->pieces / 6)
        s = widened(s);
    while (s.depth > 1 && shared_bytes(job, s, 1) > caps->max_workgroup_bytes) {
        if (s.across * s.depth <= 64 || count_groups(job, widened(s)) >= gpu_tuned(caps, KNOB_ENOUGH_GROUPS))
            s.across *= 2;
        s.depth /= 2;
    }
    // Only two of these fit a processor at once, so that of three each, some would get four. Joined, all three fit.
    few_shape three = {3 * s.across, s.depth, s.rows, s.tokens};
    bool joins = job->packed && !job->routed && s.tokens > 8 && count_turns(caps, job, s) == 3 &&
                 three.across * three.depth <= MIN(caps->max_threads, 384) &&
                 shared_bytes(job, three, 1) <= caps->max_workgroup_bytes;
    return joins ? three : s;
}

void product_generate_few(kernel *k, const product_job *job) {
    few_shape s = choose_shape(k->caps, job);
    uint32_t threads = s.across * s.depth, along = MIN(gpu_tuned(k->caps, KNOB_FEW_ALONG), s.depth);
    uint32_t folded = k->caps->subgroups ? MIN(MIN(along, s.tokens), 4) : 1; // subgroups have at least 4 lanes
    uint32_t round_tokens = s.tokens / folded;
    while (round_tokens > 1 && (round_tokens * job->matrices * threads > MOST_PARTIAL_SUMS ||
                                shared_bytes(job, s, round_tokens) > k->caps->max_workgroup_bytes))
        round_tokens /= 2;
    uint32_t bundle = !job->routed && job->tokens > FEW_MAX_TOKENS ? FEW_MAX_TOKENS / s.tokens : 1;
    kernel_launch(
        k, (kernel_grid){threads, CEIL_DIV(job->rows, s.across * s.rows) * bundle, s.tokens * bundle, job->tokens});
    if (job->routed) // any tile may be needed, however few the tokens
        product_launch_tiles(k, job->node, s.across * s.rows);
    if (job->ends_norm) {
        kernel_reduction(k, (kernel_team){.function = "squares_sum", .value = "f32", .members = 8});
        kernel_set_float(k, "EPSILON", job->desc->epsilon);
    }
    kernel_set(k, "ENDS_NORM", job->ends_norm);
    kernel_set(k, "ACROSS", s.across);
    kernel_set(k, "DEPTH", s.depth);
    kernel_set(k, "ALONG", along);
    kernel_set(k, "ROWS", s.rows);
    kernel_set(k, "TOKENS", s.tokens);
    kernel_set(k, "BUNDLE", bundle);
    kernel_set(k, "FOLDED", folded);
    kernel_set(k, "ROUND_TOKENS", round_tokens);
    kernel_expand(k, "ops/matmul_few.wgsl");
    k->name = "matmul_few";
}
