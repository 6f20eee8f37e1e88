#include "ops/strided/product.h"

#include "ops/product_kernels.h"
#include "ops/strided/window.h"
#include "ops/tensor_cores/kernels.h"

enum {
    TILED_WORK = 1 << 23, // multiply-adds below which a tiled kernel is not worth compiling
    ENOUGH_TILES = 128,   // to keep a large GPU busy
    NARROW = 8,           // rows of a matrix that fill too little of a tile
};

static uint64_t count_tiles(thread_tile t, product_size size) {
    return CEIL_DIV((uint64_t)size.m, t.across * 4 * t.quads) * CEIL_DIV((uint64_t)size.n, t.down * t.tokens) *
           size.batches;
}

static thread_tile choose_tile(const gpu_caps *caps, product_size size) {
    bool cpu = caps->kind == GPU_CPU;
    uint32_t across = cpu || size.m <= 64 ? 8 : 16, threads = kernel_threads(caps, cpu ? 64 : 16 * across);
    thread_tile t = {across, threads / across, 2, 8, 2};
    if (!cpu && count_tiles(t, size) < ENOUGH_TILES)
        t = (thread_tile){8, MIN(threads, 128) / 8, 2, 4, 2};
    if (!cpu && count_tiles(t, size) < ENOUGH_TILES / 2)
        t.quads = 1;
    t.tokens = MIN(t.tokens, power_of_two_above((size.n - 1) / t.down + 1));
    return t;
}

static product_size size_of(const recipe *r) {
    return (product_size){recipe_find(r->values, "M"), recipe_find(r->values, "N"), recipe_find(r->values, "K"),
                          recipe_find(r->values, "BATCHES")};
}

static void finish_tiled(kernel *k, const recipe *r) {
    product_size size = size_of(r);
    kernel_pass(k, "LEFT_ROWS", size.m);
    kernel_pass(k, "WEIGHT_ROWS", size.m);
    kernel_pass(k, "RIGHT_ROWS", size.n);
    kernel_pass(k, "PIECES", CEIL_DIV(size.k, 8));
    kernel_set(k, "PIECE", 8);
    kernel_set(k, "MATRICES", 1);
    kernel_set(k, "PACKED", false);
    kernel_set(k, "INTEGER", false);
    wgsl_set_string(&k->values, "STORED", "mat2x4f");
    wgsl_set_string(&k->values, "VIA", "product_");
    product_expand_tiled(k, choose_tile(k->caps, size), "ops/strided/product_tiled.wgsl",
                         "ops/strided/product_tile.wgsl");
}

static void add_sizes(recipe *r, product_size size) {
    recipe_add(r->values, "M", size.m);
    recipe_add(r->values, "N", size.n);
    recipe_add(r->values, "K", size.k);
    recipe_add(r->values, "BATCHES", size.batches);
}

static uint64_t count_tensor_core_tiles(product_tile t, product_size size) {
    return CEIL_DIV((uint64_t)size.m, t.rows) * CEIL_DIV((uint64_t)size.n, t.tokens) * size.batches;
}

// The largest that the matrices fill, and of which there are enough. PRODUCT_TILES if none fits the device.
static uint32_t choose_tensor_core_tile(const gpu_caps *caps, product_size size) {
    uint32_t chosen = PRODUCT_TILES;
    for (uint32_t i = 0; i < PRODUCT_TILES; i++) {
        product_tile t = product_tiles[i];
        bool filled = t.rows <= MAX(power_of_two_above(size.m), 64) && t.tokens <= MAX(power_of_two_above(size.n), 16);
        // Below 32 by 64, loading costs more than further workgroups gain.
        bool too_small = chosen < PRODUCT_TILES && MIN(t.tokens, t.rows / 2) < 32;
        if (!filled || too_small || !tensor_cores_fit_product(caps, &quant_f32, t))
            continue;
        chosen = i;
        if (count_tensor_core_tiles(t, size) >= gpu_tuned(caps, KNOB_ENOUGH_GROUPS))
            break;
    }
    return chosen;
}

static void finish_on_tensor_cores(kernel *k, const recipe *r) {
    product_tile t = product_tiles[recipe_find(r->constants, "TENSOR_CORE_TILE")];
    product_size size = size_of(r);
    kernel_pass(k, "LEFT_ROWS", size.m);
    kernel_pass(k, "RIGHT_ROWS", size.n);
    kernel_pass(k, "SPLIT_STEPS", CEIL_DIV(size.k, PRODUCT_STEP));
    kernel_set(k, "PIECE", 8);
    kernel_set(k, "WIDE_WEIGHTS", false);
    kernel_set(k, "MATRICES", 1);
    tensor_cores_define(k, t.down * t.across);
    tensor_cores_expand_product(k, t, "ops/strided/product_tensor_cores.wgsl",
                                "ops/strided/product_tensor_cores_tile.wgsl");
}

static bool try_tensor_cores(recipe *r, product_size size) {
    const gnl_tensor *left = r->inputs[0].tensor, *right = r->inputs[1].tensor;
    const gpu_caps *caps = &left->graph->caps;
    if (!left->graph->rounds_to_halves || !gpu_uses_tensor_cores(caps) ||
        (left->type != TENSOR_F16 && right->type != TENSOR_F16))
        return false;
    uint32_t chosen = choose_tensor_core_tile(caps, size);
    if (chosen == PRODUCT_TILES)
        return false;
    product_tile t = product_tiles[chosen];
    r->threads = t.down * t.across * caps->matrices.most_lanes;
    r->groups = (uint32_t)count_tensor_core_tiles(t, size);
    r->finish = finish_on_tensor_cores;
    recipe_add(r->constants, "TENSOR_CORE_TILE", chosen);
    recipe_add(r->constants, "SCALES_RIGHT", right->type != TENSOR_F16);
    return true;
}

bool product_try_tiles(recipe *r, product_size size) {
    r->cost = (double)size.m * size.n * size.k * size.batches;
    if (r->cost < TILED_WORK)
        return false;
    add_sizes(r, size);
    if (try_tensor_cores(r, size))
        return true;
    thread_tile t = choose_tile(&r->inputs[0].tensor->graph->caps, size);
    r->threads = t.across * t.down;
    r->groups = (uint32_t)count_tiles(t, size);
    r->finish = finish_tiled;
    return true;
}

static void launch_dots(recipe *r, product_size size) {
    const gnl_tensor *a = r->inputs[0].tensor;
    uint32_t teams = (uint32_t)CEIL_DIV((uint64_t)size.m, 4) * size.n * size.batches;
    // Threads that share a row of `a` should find it adjacent in memory.
    uint32_t share = a->stride[0] != 1 && teams > 4096 ? 4096 : 32;
    recipe_launch_teams(r, recipe_team(&a->graph->caps, size.k, share), teams);
    r->sums = "vec4f";
    r->cost = 8.0 * size.m * size.n * size.k * size.batches;
    add_sizes(r, size);
}

static gnl_tensor *make_product(const void *user, box part) {
    gnl_tensor *const *operands = (gnl_tensor *const *)user;
    gnl_tensor *a = gnl_slice(operands[0], 1, part.first[0], part.shape.sizes[0]), *b = parts_rows(operands[1], part);
    for (unsigned axis = 2; axis < 4; axis++) {
        uint32_t sharing = operands[1]->shape[axis] / operands[0]->shape[axis];
        a = gnl_slice(a, axis, part.first[axis] / sharing, MAX(part.shape.sizes[axis] / sharing, 1));
    }
    if (!a || !b)
        return NULL;
    product_size size = {a->shape[1], b->shape[1], a->shape[0], b->shape[2] * b->shape[3]};
    recipe r = {.name = "matmul", .shape = part.shape, .inputs = {{"a", a}, {"b", b}}};
    bool tiled = MIN(size.m, size.n) > NARROW && product_try_tiles(&r, size);
    if (!tiled)
        launch_dots(&r, size);
    recipe_add(r.constants, "TILED", tiled);
    recipe_add(r.constants, "GATHERED", a->stride[0] != 1 || b->stride[0] != 1);
    return recipe_node(&r);
}

gnl_tensor *gnl_batched_matmul(gnl_tensor *a, gnl_tensor *b) {
    if (!recipe_takes_floats(__func__, a) || !recipe_takes_floats(__func__, b))
        return NULL;
    if (a->shape[0] != b->shape[0] || b->shape[2] % a->shape[2] || b->shape[3] % a->shape[3])
        return GRAPH_FAIL(a->graph, GNL_ERROR_ARGUMENT,
                          "a product needs rows of one length, and whole repeats of its first tensor's matrices; it "
                          "got %s and %s",
                          TENSOR_TEXT(a), TENSOR_TEXT(b));
    gnl_tensor *convolved = window_product(a, b), *operands[] = {a, b};
    parts p = {make_product, (const void *)operands, 2, {8, 1, b->shape[2] / a->shape[2], b->shape[3] / a->shape[3]}};
    return convolved ? convolved : parts_compute(&p, SHAPE(a->shape[1], b->shape[1], b->shape[2], b->shape[3]));
}

gnl_tensor *gnl_outer_product(gnl_tensor *a, gnl_tensor *b) {
    return gnl_batched_matmul(gnl_transpose(a, 0, 1), gnl_transpose(b, 0, 1));
}
