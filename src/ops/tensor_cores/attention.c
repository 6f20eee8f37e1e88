// Chooses the shape of flash attention on tensor cores.
#include "base/numbers.h"
#include "ops/tensor_cores/kernels.h"

enum {
    FEWEST_QUERIES = 32,
    LARGEST_HEAD = 256, // a team holds its queries and their sums in registers
    KEYS = 32,          // in a step
    MOST_SPLITS = 4,
};

// `across` teams share `lefts` matrices' height of queries.
typedef struct tile {
    uint32_t teams, lefts, across;
} tile;

static uint32_t queries_of(const gpu_caps *caps, tile t) {
    return t.teams / t.across * t.lefts * caps->matrices.m;
}

static bool fits(const gpu_caps *caps, uint32_t head_size, tile t) {
    uint32_t queries = queries_of(caps, t), threads = t.teams * caps->matrices.most_lanes;
    uint32_t stride = head_size / 8 + 1, step = 2 * KEYS * stride + queries * (KEYS / 8 + 1);
    uint32_t reductions = (threads > 4 * queries ? threads * 12 : 0) + 64, scores = queries * (KEYS / 4 + 1);
    // Of queries in a team's registers. AMD's cards, whose subgroups vary, hold each operand twice.
    const gpu_matrices *m = &caps->matrices;
    bool roomy = m->most_lanes == m->fewest_lanes && m->most_lanes >= 16;
    uint32_t most_with_two = roomy ? 128 * t.across : 64, most_columns = t.lefts == 1 ? LARGEST_HEAD : most_with_two;
    return threads <= caps->max_threads && threads >= queries && threads / queries * 8 <= MIN(KEYS, head_size) &&
           (t.across == 1 || head_size % KEYS == 0) && t.lefts * head_size <= most_columns &&
           (MAX(step, queries / 2 * stride) + scores) * 16 + reductions <= caps->max_workgroup_bytes;
}

static uint64_t count_groups(const gpu_caps *caps, attention_size size, tile t) {
    return (uint64_t)size.heads * CEIL_DIV(size.queries, queries_of(caps, t));
}

// It has no teams if none fits.
static tile choose_tile(const gpu_caps *caps, attention_size size) {
    // The first is for small heads, and needs two workgroups to a processor.
    static const tile tiles[] = {{4, 2, 1}, {8, 2, 2}, {8, 1, 2}, {4, 1, 1}, {2, 1, 1}};
    bool plenty = caps->matrices.dialect == MATRICES_WGPU &&
                  count_groups(caps, size, tiles[0]) >= 2 * (uint64_t)gpu_tuned(caps, KNOB_ENOUGH_GROUPS);
    for (size_t i = !plenty; i < COUNT_OF(tiles); i++)
        if (fits(caps, size.head_size, tiles[i]) &&
            queries_of(caps, tiles[i]) <= MAX(power_of_two_above(size.queries), 64))
            return tiles[i];
    return (tile){0};
}

bool tensor_cores_suit_attention(const gpu_caps *caps, attention_size size) {
    return gpu_uses_tensor_cores(caps) && size.queries >= FEWEST_QUERIES && size.head_size % 16 == 0 &&
           size.head_size <= LARGEST_HEAD && choose_tile(caps, size).teams;
}

uint32_t tensor_cores_attention_splits(const gpu_caps *caps, attention_size size) {
    uint64_t groups = count_groups(caps, size, choose_tile(caps, size));
    return (uint32_t)MIN(MAX(gpu_tuned(caps, KNOB_ENOUGH_GROUPS) * 11 / 10 / groups, 1), MOST_SPLITS);
}

void tensor_cores_generate_attention(kernel *k, attention_size size, uint32_t splits) {
    tile t = choose_tile(k->caps, size);
    uint32_t threads = t.teams * k->caps->matrices.most_lanes, members = threads / queries_of(k->caps, t);
    kernel_launch(k, (kernel_grid){threads, size.heads * splits, queries_of(k->caps, t), size.queries});
    kernel_reduction(k, (kernel_team){.function = "query_size", .value = "u32", .members = members, .maximum = true});
    kernel_reduction(k, (kernel_team){.function = "query_max", .value = "f32", .members = members, .maximum = true});
    kernel_reduction(k, (kernel_team){.function = "query_sum", .value = "f32", .members = members});
    tensor_cores_define(k, t.teams);
    kernel_set(k, "KEYS", KEYS);
    kernel_set(k, "LEFTS", t.lefts);
    kernel_set(k, "ACROSS", t.across);
    kernel_set(k, "SPLITS", splits);
    kernel_expand(k, "ops/tensor_cores/attention.wgsl");
    k->cost /= TENSOR_CORE_GAIN;
}
