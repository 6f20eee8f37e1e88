// Operations in which each step needs the one before.
#include "ops/strided/scan.h"

#include "ops/strided/recipe.h"

gnl_tensor *gnl_solve_triangular(gnl_tensor *a, gnl_tensor *b) {
    if (!recipe_takes_floats(__func__, a) || !recipe_takes_floats(__func__, b) ||
        !op_require(a->graph,
                    a->shape[0] == a->shape[1] && memcmp(a->shape + 1, b->shape + 1, 3 * sizeof *a->shape) == 0,
                    "gnl_solve_triangular takes [n, n, p, q] and [m, n, p, q]"))
        return NULL;
    recipe r = {.name = "solve_triangular",
                .kind = OP_OPAQUE,
                .shape = tensor_shape_of(b),
                .inputs = {{"a", a}, {"b", b}},
                .cost = 8.0 * tensor_elements(b) * a->shape[0]};
    recipe_launch_teams(&r, 1, tensor_elements(b) / b->shape[1]);
    return recipe_node(&r);
}

static bool serves(const gnl_tensor *x, const gnl_tensor *v, uint32_t size, bool may_be_narrow) {
    return x && op_is_float(x) && (x->shape[0] == size || (may_be_narrow && x->shape[0] == 1)) &&
           v->shape[1] % x->shape[1] == 0 && v->shape[2] % x->shape[2] == 0 && v->shape[3] % x->shape[3] == 0;
}

static gnl_tensor *widen(gnl_tensor *x, uint32_t size) {
    if (!x || x->shape[0] == size)
        return x;
    return gnl_view(x, 0, SHAPE(size, x->shape[1], x->shape[2], x->shape[3]),
                    (uint64_t[]){0, x->stride[1], x->stride[2], x->stride[3]});
}

gnl_tensor *tensor_scan(scan_desc desc) {
    if (desc.kind == SCAN_RWKV6 || desc.kind == SCAN_GATED)
        desc.state = gnl_transpose(desc.state, 0, 1);
    if (!recipe_takes_floats(__func__, desc.state) || !recipe_takes_floats(__func__, desc.v))
        return NULL;
    gnl_graph *graph = desc.v->graph;
    const uint32_t *v = desc.v->shape, *state = desc.state->shape, size = state[0];
    uint32_t team = power_of_two_above(MIN(size, SCAN_MAX_SIZE) / 4), rows = v[0] * v[1] * v[3];
    bool fits = size % 4 == 0 && size <= SCAN_MAX_SIZE && team <= graph->caps.max_threads && state[1] == v[0] &&
                state[2] == v[1] && desc.snapshots && serves(desc.q, desc.v, size, false) &&
                serves(desc.k, desc.v, size, false) && serves(desc.decay, desc.v, size, true) &&
                (desc.kind == SCAN_GATED || serves(desc.rate, desc.v, size, true)) &&
                (desc.kind != SCAN_RWKV7 || serves(desc.extra, desc.v, size, false));
    if (desc.kind == SCAN_SELECTIVE)
        fits &=
            (desc.extra = gnl_contiguous(desc.extra)) && desc.extra->type == TENSOR_I32 && desc.extra->shape[0] == v[3];
    else
        fits &= state[3] == v[3];
    if (!op_require(graph, fits, "a scan needs inputs that match its state, whose rows are whole quads, up to 512"))
        return NULL;
    if (desc.extra && graph->caps.max_bindings < TENSOR_MAX_SOURCES + 2) {
        // With the result and the arguments there would be one buffer too many.
        gnl_tensor *both = gnl_concat(desc.q, desc.k, 0);
        desc.q = gnl_slice(both, 0, 0, size);
        desc.k = gnl_slice(both, 0, size, size);
    }
    recipe r = {.name = "scan",
                .kind = OP_OPAQUE,
                .shape = SHAPE(recipe_size(graph, tensor_elements(desc.v) + (uint64_t)desc.snapshots * rows * size)),
                .inputs = {{"state", desc.state},
                           {"q", desc.q},
                           {"k", desc.k},
                           {"v", desc.v},
                           {"decay", widen(desc.decay, size)},
                           {"rate", widen(desc.rate, size)},
                           {"extra", desc.extra}},
                .constants = {{"KIND", desc.kind}},
                .values = {{"OUTPUTS", tensor_elements(desc.v)},
                           {"SCALE", float_bits(desc.scale)},
                           {"SNAPSHOTS", desc.snapshots}},
                .sums = "f32",
                .cost = 32.0 * tensor_elements(desc.v) * size};
    recipe_launch_teams(&r, team, rows);
    return recipe_node(&r);
}
