// Random graphs of views, broadcasts, overlapping copies and row moves, in every type, against an interpreter.
// Values are small whole numbers, so results are exact. GUNNEL_SEEDS=FIRST,COUNT runs other seeds.
#include "base/arena.h"
#include "base/numbers.h"
#include "support/tensor_rig.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS = 16, MAX_VALUES = 8 * STEPS, MAX_ELEMENTS = 4000, RUNS = 2 };

// A tensor, and its twin on the host.
typedef struct value {
    gnl_tensor *tensor;
    gnl_type type;
    gnl_shape shape;
    float *data;
    uint64_t strides[4];
} value;

// Each run replays the same random choices. After the first, `graph` is NULL and only the host computes.
typedef struct world {
    gnl_graph *graph;
    uint64_t seed;
    arena memory;
    value values[MAX_VALUES], lasting[MAX_VALUES];
    uint32_t count, lasting_count;
} world;

static uint32_t below(world *w, uint32_t bound) {
    return random_below(&w->seed, bound);
}

// The value repeats without end.
static float *at(value v, gnl_shape place) {
    for (int axis = 0; axis < 4; axis++)
        v.data += place.sizes[axis] % v.shape.sizes[axis] * v.strides[axis];
    return v.data;
}

#define EACH_PLACE(place, shape)                                                                                       \
    for (gnl_shape place = {0}; (place).sizes[3] < (shape).sizes[3]; step_on(&(place), shape))

static void step_on(gnl_shape *place, gnl_shape shape) {
    for (int axis = 0; ++place->sizes[axis] == shape.sizes[axis] && axis < 3; axis++)
        place->sizes[axis] = 0;
}

static value dense(gnl_tensor *tensor, gnl_type type, gnl_shape shape, float *data) {
    const uint32_t *n = shape.sizes;
    return (value){tensor, type, shape, data, {1, n[0], (uint64_t)n[0] * n[1], (uint64_t)n[0] * n[1] * n[2]}};
}

static value fresh(world *w, gnl_tensor *tensor, gnl_type type, gnl_shape shape) {
    float *data = arena_alloc(&w->memory, elements_of(shape), sizeof *data);
    assert_non_null(data);
    return dense(tensor, type, shape, data);
}

static value copy_of(world *w, gnl_tensor *tensor, gnl_type type, value from) {
    value v = fresh(w, tensor, type, from.shape);
    EACH_PLACE(place, v.shape) {
        *at(v, place) = rounded_to(type, *at(from, place));
    }
    return v;
}

static bool has_no_gaps(value v) {
    value plain = dense(NULL, v.type, v.shape, v.data);
    bool same = true;
    for (int axis = 0; axis < 4; axis++)
        same &= v.shape.sizes[axis] == 1 || v.strides[axis] == plain.strides[axis];
    return same;
}

// Uploads `v` in the first run. Later runs find what the one before left.
static value as_input(world *w, value v) {
    if (w->graph) {
        v.tensor = input_of(w->graph, v.type, v.shape, v.data);
        w->lasting[w->lasting_count] = v;
    }
    v.data = w->lasting[w->lasting_count++].data;
    return v;
}

static value random_input(world *w, gnl_type type, gnl_shape shape) {
    value v = fresh(w, NULL, type, shape);
    EACH_PLACE(place, shape) {
        *at(v, place) = (float)below(w, 41) - 20;
    }
    return as_input(w, v);
}

static gnl_shape random_shape(world *w) {
    static const uint32_t widths[] = {1, 2, 3, 4, 4, 7, 8, 8, 12, 33};
    gnl_shape shape = {{widths[below(w, COUNT_OF(widths))]}};
    for (int axis = 1; axis < 4; axis++)
        shape.sizes[axis] = 1 + below(w, 6 - (uint32_t)axis);
    return shape;
}

static gnl_shape random_tile(world *w, gnl_shape shape) {
    for (int axis = 0; axis < 4; axis++) {
        uint32_t parts = below(w, 2) ? 1 : 1 + below(w, shape.sizes[axis]);
        while (shape.sizes[axis] % parts)
            parts++;
        shape.sizes[axis] /= parts;
    }
    return shape;
}

static value sliced(value v, unsigned axis, uint32_t first, uint32_t count) {
    v.tensor = gnl_slice(v.tensor, axis, first, count);
    v.data += first * v.strides[axis];
    v.shape.sizes[axis] = count;
    return v;
}

// Mostly the latest, which makes chains to fuse.
static value pick(world *w) {
    return w->values[below(w, 3) ? w->count - 1 : below(w, w->count)];
}

// A window on an earlier value if one is large enough, or else a new input.
static value pick_shaped(world *w, gnl_shape shape) {
    for (uint32_t tries = 0; tries < 6; tries++) {
        value v = w->values[below(w, w->count)];
        bool fits = true;
        for (int axis = 0; axis < 4; axis++)
            fits &= v.shape.sizes[axis] >= shape.sizes[axis];
        for (unsigned axis = 0; fits && axis < 4; axis++)
            v = sliced(v, axis, below(w, v.shape.sizes[axis] - shape.sizes[axis] + 1), shape.sizes[axis]);
        if (fits)
            return v;
    }
    return random_input(w, (gnl_type)below(w, 4), shape);
}

static value as_floats(world *w, value v) {
    return v.type == GNL_I32 ? copy_of(w, gnl_cast(v.tensor, GNL_F32), GNL_F32, v) : v;
}

static value step_slice(world *w, value v) {
    unsigned axis = below(w, 4);
    uint32_t count = 1 + below(w, v.shape.sizes[axis]);
    return sliced(v, axis, below(w, v.shape.sizes[axis] - count + 1), count);
}

static value step_permute(world *w, value v) {
    unsigned axes[4] = {0};
    for (unsigned i = 1; i < 4; i++) {
        unsigned other = below(w, i + 1);
        axes[i] = axes[other];
        axes[other] = i;
    }
    value result = v;
    result.tensor = gnl_permute(v.tensor, axes[0], axes[1], axes[2], axes[3]);
    for (int axis = 0; axis < 4; axis++) {
        result.shape.sizes[axis] = v.shape.sizes[axes[axis]];
        result.strides[axis] = v.strides[axes[axis]];
    }
    return result;
}

static value step_reshape(world *w, value v) {
    gnl_shape tile = random_tile(w, v.shape);
    uint32_t width = (uint32_t)elements_of(tile), count = (uint32_t)elements_of(v.shape);
    gnl_shape shape =
        width == v.shape.sizes[0] ? GNL_SHAPE(1, width, 1, count / width) : GNL_SHAPE(width, count / width, 1, 1);
    if (memcmp(&shape, &v.shape, sizeof shape) == 0)
        return v;
    float *data = has_no_gaps(v) ? v.data : copy_of(w, NULL, v.type, v).data;
    return dense(gnl_reshape(v.tensor, shape), v.type, shape, data);
}

static value step_skip_columns(world *w, value v) {
    uint32_t first = below(w, v.shape.sizes[0]);
    uint64_t offset = first * v.strides[0];
    v.shape.sizes[0] = CEIL_DIV(v.shape.sizes[0] - first, 2);
    v.strides[0] *= 2;
    v.data += offset;
    v.tensor = gnl_view(v.tensor, offset, v.shape, v.strides);
    return v;
}

static value step_cast(world *w, value v) {
    gnl_type type = (gnl_type)below(w, 4);
    return copy_of(w, gnl_cast(v.tensor, type), type, v);
}

static value step_arithmetic(world *w, value v) {
    value operands[2] = {as_floats(w, v)};
    operands[1] = below(w, 4) ? as_floats(w, pick_shaped(w, random_tile(w, v.shape))) : operands[0];
    uint32_t first = below(w, 2), multiplies = below(w, 2);
    value a = operands[first], b = operands[!first];
    gnl_tensor *tensor = multiplies ? gnl_mul(a.tensor, b.tensor) : gnl_sub(a.tensor, b.tensor);
    value result = fresh(w, gnl_clamp(tensor, -300, 300), GNL_F32, v.shape);
    EACH_PLACE(place, v.shape) {
        float x = *at(a, place), y = *at(b, place);
        *at(result, place) = fminf(fmaxf(multiplies ? x * y : x - y, -300), 300);
    }
    return result;
}

static value written(world *w, value target, value source) {
    gnl_copy(target.tensor, source.tensor);
    source = copy_of(w, NULL, target.type, source);
    EACH_PLACE(place, target.shape) {
        *at(target, place) = *at(source, place);
    }
    return target;
}

static value step_copy(world *w, value v) {
    return written(w, pick_shaped(w, v.shape), v);
}

static value step_update_in_place(world *w, value v) {
    return written(w, v, step_arithmetic(w, v));
}

static value step_repeat(world *w, value v) {
    gnl_shape shape = v.shape;
    shape.sizes[below(w, 4)] *= elements_of(shape) < MAX_ELEMENTS ? 3 : 1;
    value result = fresh(w, gnl_repeat(v.tensor, shape), v.type, shape);
    EACH_PLACE(place, shape) {
        *at(result, place) = *at(v, place);
    }
    return result;
}

static value step_sum_repeats(world *w, value v) {
    v = as_floats(w, v);
    gnl_shape shape = random_tile(w, v.shape);
    value result = fresh(w, gnl_clamp(gnl_sum_repeats(v.tensor, shape), -300, 300), GNL_F32, shape);
    EACH_PLACE(place, v.shape) {
        *at(result, place) += *at(v, place);
    }
    EACH_PLACE(place, shape) {
        *at(result, place) = fminf(fmaxf(*at(result, place), -300), 300);
    }
    return result;
}

// Lists that name no row twice. They may name the rows -1 and `rows`, which do not exist.
static value random_ids(world *w, gnl_shape shape, uint32_t rows) {
    value ids = fresh(w, NULL, GNL_I32, shape);
    uint32_t start = below(w, rows + 2);
    EACH_PLACE(place, shape) {
        *at(ids, place) = (float)((start + place.sizes[0] + place.sizes[1] + 2 * place.sizes[2]) % (rows + 2)) - 1;
    }
    return as_input(w, ids);
}

// Where a place of the listed rows lies in the table; NULL for a row that it lacks.
static float *listed(value table, value ids, gnl_shape place) {
    float id = *at(ids, GNL_SHAPE(place.sizes[1], place.sizes[2], place.sizes[3]));
    if (id < 0 || id >= (float)table.shape.sizes[1])
        return NULL;
    place.sizes[1] = (uint32_t)id;
    return at(table, place);
}

static value step_gather(world *w, value v) {
    gnl_shape shape = v.shape;
    shape.sizes[1] = 1 + below(w, 5);
    shape.sizes[2] *= elements_of(shape) < MAX_ELEMENTS ? 1 + below(w, 2) : 1;
    value ids = random_ids(w, GNL_SHAPE(shape.sizes[1], shape.sizes[2], shape.sizes[3], 1), v.shape.sizes[1]);
    value result = fresh(w, gnl_gather_rows(v.tensor, ids.tensor), v.type == GNL_I32 ? GNL_I32 : GNL_F32, shape);
    EACH_PLACE(place, shape) {
        const float *found = listed(v, ids, place);
        *at(result, place) = found ? *found : 0;
    }
    return result;
}

static value step_scatter(world *w, value v) {
    gnl_shape shape = v.shape, lists = random_tile(w, v.shape);
    shape.sizes[1] += below(w, 3);
    value target = pick_shaped(w, shape);
    value ids = random_ids(w, GNL_SHAPE(v.shape.sizes[1], lists.sizes[2], lists.sizes[3], 1), shape.sizes[1]);
    gnl_scatter_rows(target.tensor, v.tensor, ids.tensor);
    v = copy_of(w, NULL, target.type, v);
    EACH_PLACE(place, v.shape) {
        float *found = listed(target, ids, place);
        if (found)
            *found = *at(v, place);
    }
    return target;
}

static value step_output(world *w, value v) {
    value output = copy_of(w, gnl_output(v.tensor), v.type, v);
    if (!w->graph)
        output.tensor = w->lasting[w->lasting_count].tensor;
    w->lasting[w->lasting_count++] = output;
    return v;
}

static void play(world *w, gnl_graph *graph, uint64_t seed) {
    static value (*const steps[])(world *, value) = {
        step_slice,       step_permute,    step_reshape, step_skip_columns,    step_cast,
        step_arithmetic,  step_arithmetic, step_copy,    step_update_in_place, step_repeat,
        step_sum_repeats, step_gather,     step_scatter, step_output,
    };
    w->graph = graph;
    w->seed = seed;
    w->lasting_count = 0;
    gnl_type type = (gnl_type)below(w, 4);
    w->values[0] = random_input(w, type, random_shape(w));
    for (w->count = 1; w->count <= STEPS; w->count++) {
        value v = pick(w);
        w->values[w->count] = steps[below(w, COUNT_OF(steps))](w, v);
    }
    step_output(w, w->values[STEPS]);
}

static void check_seed(gnl_device *device, uint64_t seed) {
    static world w;
    print_message("seed %u\n", (unsigned)seed);
    gnl_graph *graph = new_graph(device, seed % 2);
    for (int run = 0; run < RUNS; run++) {
        play(&w, run ? NULL : graph, seed);
        run_graph(graph);
        for (uint32_t i = 0; i < w.lasting_count; i++)
            assert_values(graph, w.lasting[i].tensor, w.lasting[i].data, 0, 0);
    }
    gnl_graph_free(graph);
    arena_free(&w.memory);
}

static void random_graphs_match_the_interpreter(void **state) {
    const char *seeds = getenv("GUNNEL_SEEDS");
    char *rest = NULL;
    uint64_t first = seeds ? strtoull(seeds, &rest, 10) : 0;
    uint64_t usual = getenv("GUNNEL_FULL_TESTS") ? 200 : 14;
    uint64_t count = rest && *rest ? strtoull(rest + 1, NULL, 10) : usual;
    for (uint64_t seed = first; seed < first + count; seed++)
        check_seed(*state, seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_match_the_interpreter)};
    return cmocka_run_group_tests(tests, tensor_device_open, tensor_device_close);
}
