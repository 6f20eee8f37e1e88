// Shapes ops/matmul.wgsl.
#include "base/numbers.h"
#include "ops/product_kernels.h"

static uint32_t shared_bytes(const product_job *job, thread_tile t) {
    uint32_t rows = t.across * t.quads * 4, tokens = t.down * t.tokens;
    uint32_t scales = job->packed ? 1 + job->format->half_scales + job->format->offsets : 0;
    uint32_t reduction = t.across * t.down * 8;
    return (rows + tokens) * t.depth * (32 + 4 * scales) + reduction;
}

// The largest tile that the device allows and that leaves enough workgroups to fill it.
static thread_tile choose_tile(const gpu_caps *caps, const product_job *job) {
    static const thread_tile tiles[] = {
        {16, 16, 2, 8, 0}, {16, 8, 2, 8, 0}, {8, 16, 2, 4, 0}, {8, 16, 2, 2, 0}, {8, 8, 2, 2, 0}};
    // Bytes need so little shared memory that smaller tiles, which leave registers for more threads, are faster.
    uint32_t most_results = gpu_tuned(caps, job->packed ? KNOB_BYTE_TILE : KNOB_FLOAT_TILE);
    thread_tile t = tiles[0];
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        t = job->routed ? (thread_tile){tiles[i].across, 8, 2, job->desc->tile_tokens / 8, 0} : tiles[i];
        t.depth = gpu_tuned(caps, job->packed ? KNOB_BYTE_DEPTH : KNOB_FLOAT_DEPTH);
        while (t.depth > 1 && shared_bytes(job, t) > caps->max_workgroup_bytes)
            t.depth /= 2;
        uint32_t rows = t.across * t.quads * 4, tokens = t.down * t.tokens;
        uint64_t groups = (uint64_t)CEIL_DIV(job->rows * job->matrices, rows) * CEIL_DIV(job->tokens, tokens);
        bool fits = t.across * t.down <= caps->max_threads && shared_bytes(job, t) <= caps->max_workgroup_bytes;
        if (fits && rows * tokens <= most_results && tokens <= MAX(job->tokens, 32) &&
            groups >= gpu_tuned(caps, KNOB_ENOUGH_GROUPS))
            break;
    }
    return t;
}

void product_expand_tiled(kernel *k, thread_tile t, const char *operands, const char *find_tile) {
    kernel_set(k, "ACROSS", t.across);
    kernel_set(k, "DOWN", t.down);
    kernel_set(k, "QUADS", t.quads);
    kernel_set(k, "TOKENS", t.tokens);
    kernel_set(k, "DEPTH", t.depth);
    wgsl_set_string(&k->values, "FIND_TILE", find_tile);
    kernel_expand(k, operands);
    kernel_expand(k, "ops/matmul.wgsl");
}

void product_generate_tiled(kernel *k, const product_job *job) {
    thread_tile t = choose_tile(k->caps, job);
    uint32_t quads = t.quads / job->matrices, rows = t.across * quads * 4;
    kernel_launch(k, (kernel_grid){t.across * t.down, CEIL_DIV(job->rows, rows), t.down * t.tokens, job->tokens});
    if (job->routed) // any tile may be needed, however few the tokens
        product_launch_tiles(k, job->node, rows);
    t.quads = quads;
    kernel_set(k, "GATHERED", false);
    product_expand_tiled(k, t, "ops/matmul_weights.wgsl", "ops/matmul_weights_tile.wgsl");
}
