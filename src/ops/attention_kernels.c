#include "ops/attention_kernels.h"

#include "base/numbers.h"
#include "ops/ops.h"

enum {
    MANY_QUERIES = 4, // from here on, queries apart fill the GPU with fewer splits
    LARGEST_TEAM = 128,
};

// Defines ops/attention_step.wgsl. A team shares a head, in chunks of 8 columns, for `queries` queries.
static void define_step(kernel *k, uint32_t team, uint32_t queries) {
    kernel_reduction(k, (kernel_team){.function = "team_sum", .value = "vec4f", .members = team});
    kernel_set(k, "TEAM", team);
    kernel_set(k, "TEAM_QUERIES", queries);
    kernel_expand(k, "ops/attention_step.wgsl");
}

void attention_generate_prefill(kernel *k, attention_size size) {
    uint32_t useful = power_of_two_above(CEIL_DIV(size.head_size, gpu_tuned(k->caps, KNOB_PREFILL_COLUMNS)));
    uint32_t team = kernel_threads(k->caps, MIN(useful, LARGEST_TEAM));
    uint32_t wanted = k->caps->kind == GPU_CPU ? 16 : gpu_tuned(k->caps, KNOB_PREFILL_THREADS);
    uint32_t threads = kernel_threads(k->caps, MAX(team, wanted)), queries = gpu_tuned(k->caps, KNOB_PREFILL_QUERIES);
    kernel_launch(k, (kernel_grid){threads, size.heads, threads / team * queries, size.queries});
    define_step(k, team, queries);
    kernel_expand(k, "ops/attention_prefill.wgsl");
}

bool attention_fits_decode(const gpu_caps *caps, uint32_t head_size) {
    return head_size / 8 <= kernel_threads(caps, LARGEST_TEAM);
}

uint32_t attention_decode_splits(const gpu_caps *caps, uint32_t queries, uint32_t keys) {
    if (keys <= ATTENTION_SHORT_CACHE || caps->kind == GPU_CPU)
        return 1;
    return gpu_tuned(caps, KNOB_DECODE_SPLITS) / MIN(power_of_two_above(queries), MANY_QUERIES);
}

// With workgroups to spare, heads that share keys load them once.
static uint32_t heads_per_group(const gpu_caps *caps, uint32_t heads_per_key, bool many_groups) {
    uint32_t heads = many_groups ? gpu_tuned(caps, KNOB_DECODE_SPLIT_HEADS) : 1;
    while (heads_per_key % heads)
        heads--;
    return heads;
}

void attention_generate_decode(kernel *k, attention_size size, uint32_t heads_per_key, uint32_t splits) {
    bool many_groups = splits * size.queries >= 2 * MANY_QUERIES;
    uint32_t team = power_of_two_above(size.head_size / 8),
             heads = heads_per_group(k->caps, heads_per_key, many_groups);
    uint32_t wanted = gpu_tuned(k->caps, many_groups ? KNOB_DECODE_SPLIT_THREADS : KNOB_DECODE_THREADS);
    // A thread's share of memory: its outputs, its reduction slots, and its team's maximum and sum.
    uint32_t fitting = k->caps->max_workgroup_bytes / (heads * 40 + 20);
    uint32_t threads =
        kernel_threads(k->caps, MIN(k->caps->kind == GPU_CPU ? MAX(team * 2, 8) : MAX(wanted, team), fitting));
    kernel_launch(k, (kernel_grid){threads, size.heads / heads * splits, 1, size.queries});
    kernel_set(k, "SPLITS", splits);
    define_step(k, team, heads);
    kernel_expand(k, "ops/attention_decode.wgsl");
}
