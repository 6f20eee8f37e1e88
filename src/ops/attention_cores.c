// Chooses the shape of flash attention on tensor cores.
#include "base/numbers.h"
#include "ops/cores.h"

enum {
    FEWEST_QUERIES = 32,
    FEWEST_FOR_LARGE_HEADS = 65,
    LARGEST_HEAD = 256, // a team holds its queries and their sums in registers
};

// Each team has a matrix's height of queries.
typedef struct tile {
    uint32_t teams, keys;
} tile;

static bool fits(const gpu_caps *caps, uint32_t head_size, tile t) {
    uint32_t queries = t.teams * caps->matrices.m, threads = t.teams * caps->matrices.most_lanes;
    uint32_t stride = head_size / 8 + 1, step = t.keys * stride + queries * (t.keys / 4 + t.keys / 8 + 2);
    uint32_t reductions = threads * 12 + 64;
    return threads <= caps->max_threads && threads >= queries && threads / queries * 8 <= MIN(t.keys, head_size) &&
           MAX(step, queries * stride) * 16 + reductions <= caps->max_workgroup_bytes;
}

// It has no teams if none fits.
static tile choose_tile(const gpu_caps *caps, uint32_t head_size) {
    static const tile tiles[] = {{4, 64}, {4, 32}, {2, 32}};
    for (size_t i = 0; i < COUNT_OF(tiles); i++)
        if (fits(caps, head_size, tiles[i]))
            return tiles[i];
    return (tile){0};
}

bool cores_suit_attention(const gnl_tensor *node, uint32_t head_size) {
    const gpu_caps *caps = &node->graph->caps;
    uint32_t fewest = head_size <= 128 ? FEWEST_QUERIES : FEWEST_FOR_LARGE_HEADS;
    return caps->matrices.m && caps->kind != GPU_CPU && node->shape[1] >= fewest && head_size % 16 == 0 &&
           head_size <= LARGEST_HEAD && choose_tile(caps, head_size).teams;
}

void cores_generate_attention(kernel *k, const gnl_tensor *node, uint32_t head_size) {
    const gpu_matrices *matrices = &k->caps->matrices;
    tile t = choose_tile(k->caps, head_size);
    uint32_t members = matrices->most_lanes / matrices->m;
    kernel_launch(k, (kernel_grid){t.teams * matrices->most_lanes, node->shape[0] / head_size, t.teams * matrices->m,
                                   node->shape[1]});
    kernel_reduction(k, (kernel_team){.function = "query_size", .value = "u32", .members = members, .maximum = true});
    kernel_reduction(k, (kernel_team){.function = "query_max", .value = "f32", .members = members, .maximum = true});
    kernel_reduction(k, (kernel_team){.function = "query_sum", .value = "f32", .members = members});
    cores_define(k, t.teams);
    kernel_set(k, "KEYS", t.keys);
    kernel_expand(k, "ops/attention_cores.wgsl");
    k->name = "attention_cores";
}
