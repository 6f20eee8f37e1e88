// Fusion and memory reuse keep a graph's meaning: seeded random graphs, against an interpreter that runs each op as
// it is added.
#include "base/numbers.h"
#include "check/check.h"
#include "support/fuzz.h"
#include "support/testing.h"

#include <math.h>

enum { SIDE = 8, INPUTS = 3, OUTPUTS = 2, STEPS = 14, MAX_VALUES = INPUTS + STEPS };

// A matrix on the device, and the interpreter's.
typedef struct value {
    gnl_tensor *tensor;
    float *data;
    uint32_t columns, rows, column_step, row_step;
} value;

typedef struct program {
    check c;
    value values[MAX_VALUES];
    size_t count;
    gnl_tensor *weights[2];
    float *weight_values[2];
    text listing;
} program;

static float *at(value v, size_t i) {
    return v.data + i % v.columns * v.column_step + i / v.columns * v.row_step;
}

static size_t size_of(value v) {
    return (size_t)v.columns * v.rows;
}

static uint32_t below(program *p, size_t bound) {
    return check_random_bits(&p->c) % (uint32_t)bound;
}

static value fresh(program *p, gnl_tensor *tensor, uint32_t columns, uint32_t rows) {
    float *data = check_array(&p->c, (size_t)columns * rows, sizeof *data);
    assert_ok(data, p->c.graph.error);
    return (value){tensor, data, columns, rows, 1, columns};
}

// Mostly the latest ones, which makes the chains that fuse.
static value pick(program *p) {
    size_t index = below(p, 2) ? p->count - 1 - below(p, 2) : below(p, p->count);
    text_printf(&p->listing, " v%zu", index);
    return p->values[index];
}

// Often aligned, as the planner treats such views apart.
static value cut(program *p, value v, uint32_t columns, uint32_t rows) {
    uint32_t column = below(p, v.columns - columns + 1), row = below(p, v.rows - rows + 1);
    column -= below(p, 2) ? column % 4 : 0;
    if (columns < v.columns || rows < v.rows)
        text_printf(&p->listing, "[%u+%u, %u+%u]", column, columns, row, rows);
    return (value){gnl_slice(gnl_slice(v.tensor, 0, column, columns), 1, row, rows),
                   at(v, (size_t)row * v.columns + column),
                   columns,
                   rows,
                   v.column_step,
                   v.row_step};
}

static value pick_at_least(program *p, uint32_t columns, uint32_t rows) {
    size_t listed = p->listing.length;
    for (;; text_truncate(&p->listing, listed)) {
        value v = pick(p);
        if (v.columns >= columns && v.rows >= rows)
            return cut(p, v, columns, rows);
    }
}

static value slice(program *p) {
    value v = pick(p);
    if (below(p, 2))
        return cut(p, v, MIN(v.columns, 4), v.rows);
    uint32_t columns = 1 + below(p, v.columns);
    return cut(p, v, columns, 1 + below(p, v.rows));
}

static value transpose(program *p) {
    value v = pick(p);
    return (value){gnl_transpose(v.tensor, 0, 1), v.data, v.rows, v.columns, v.row_step, v.column_step};
}

static value silu(program *p) {
    value a = pick(p), y = fresh(p, gnl_silu(a.tensor), a.columns, a.rows);
    for (size_t i = 0; i < size_of(a); i++)
        y.data[i] = *at(a, i) / (1 + expf(-*at(a, i)));
    return y;
}

static value scale(program *p) {
    value a = pick(p), y = fresh(p, gnl_scale(a.tensor, -0.75F), a.columns, a.rows);
    for (size_t i = 0; i < size_of(a); i++)
        y.data[i] = *at(a, i) * -0.75F;
    return y;
}

static value binary(program *p, bool multiply) {
    value a = pick(p), b = pick_at_least(p, a.columns, below(p, 4) ? a.rows : 1);
    value y = fresh(p, (multiply ? gnl_mul : gnl_add)(a.tensor, b.tensor), a.columns, a.rows);
    for (size_t i = 0; i < size_of(a); i++)
        y.data[i] = multiply ? *at(a, i) * *at(b, i % size_of(b)) : *at(a, i) + *at(b, i % size_of(b));
    return y;
}

static value add(program *p) {
    return binary(p, false);
}

static value mul(program *p) {
    return binary(p, true);
}

static value copy_to(program *p, value target, value source) {
    value held = fresh(p, NULL, source.columns, source.rows);
    for (size_t i = 0; i < size_of(source); i++)
        held.data[i] = *at(source, i);
    for (size_t i = 0; i < size_of(source); i++)
        *at(target, i) = held.data[i];
    gnl_copy(target.tensor, source.tensor);
    return target;
}

// Over anything: an input, a result, or the source itself.
static value copy(program *p) {
    value source = pick(p);
    return copy_to(p, pick_at_least(p, source.columns, source.rows), source);
}

static value norm(program *p) {
    value a = pick(p), y = fresh(p, op_rms_norm(a.tensor, 0.5F), a.columns, a.rows);
    for (size_t i = 0; i < size_of(a); i++) {
        float squares = 0;
        for (size_t j = i - i % a.columns, end = j + a.columns; j < end; j++)
            squares += *at(a, j) * *at(a, j);
        y.data[i] = *at(a, i) / sqrtf(squares / (float)a.columns + 0.5F);
    }
    return y;
}

static value product(program *p) {
    value x = pick_at_least(p, SIDE, below(p, 4) ? SIDE : 1);
    uint32_t which = below(p, 2);
    value y = fresh(p, op_matmul(p->weights[which], x.tensor), SIDE, x.rows);
    for (size_t i = 0; i < size_of(y); i++)
        for (size_t j = 0; j < SIDE; j++)
            y.data[i] += p->weight_values[which][i % SIDE * SIDE + j] * *at(x, i - i % SIDE + j);
    return y;
}

static void build(program *p) {
    static const struct {
        const char *name;
        value (*run)(program *p);
    } steps[] = {{"slice", slice}, {"transpose", transpose}, {"silu", silu}, {"scale", scale}, {"add", add},
                 {"mul", mul},     {"copy", copy},           {"copy", copy}, {"norm", norm},   {"product", product},
                 {"add", add},     {"product", product}};
    for (int i = 0; i < 2; i++) {
        float *values = p->weight_values[i] = check_random(&p->c, SIDE * SIDE, 0.6F);
        gpu_range memory = check_memory(&p->c, values, sizeof(float) * SIDE * SIDE);
        p->weights[i] = graph_weights(&p->c.graph, &quant_f32, SHAPE(SIDE, SIDE), memory);
    }
    while (p->count < INPUTS) {
        float *data = check_random(&p->c, SIDE * SIDE, 1);
        p->values[p->count++] = (value){check_floats(&p->c, data, SHAPE(SIDE, SIDE)), data, SIDE, SIDE, 1, SIDE};
    }
    for (int i = 0; i < STEPS; i++) {
        size_t kind = below(p, COUNT_OF(steps));
        text_printf(&p->listing, "\nv%zu = %s", p->count, steps[kind].name);
        value made = steps[kind].run(p);
        p->values[p->count++] = made;
    }
}

static void run_program(gnl_device *device, uint64_t seed) {
    check_suite suite = {.device = device, .caps = *gpu_capabilities(device)};
    suite.caps.kind = seed % 2 ? GPU_DISCRETE : GPU_CPU;
    suite.caps.max_bindings = seed % 3 ? 8 : 4;
    program p = {.c = check_begin(&suite)};
    p.c.seed = random_next(&(uint64_t){seed});
    build(&p);
    value results[INPUTS + OUTPUTS];
    memcpy(results, p.values, INPUTS * sizeof *results);
    text_add(&p.listing, "\noutputs:");
    for (size_t i = INPUTS; i < COUNT_OF(results); i++) {
        value v = pick(&p);
        results[i] = copy_to(&p, fresh(&p, check_floats(&p.c, NULL, SHAPE(v.columns, v.rows)), v.columns, v.rows), v);
    }
    check_run(&p.c, SIDE);
    for (size_t i = 0; i < COUNT_OF(results) && check_is_fine(&p.c); i++)
        check_compare(&p.c, check_download(&p.c, results[i].tensor->memory), results[i].data, size_of(results[i]),
                      1e-3);
    if (!check_is_fine(&p.c))
        fail_msg("seed %llu: %s%s", (unsigned long long)seed, p.c.graph.error.message, text_string(&p.listing));
    check_end(&suite, &p.c, "graph");
    text_free(&p.listing);
}

static void random_graphs_match_the_interpreter(void **state) {
    (void)state;
    gnl_error error;
    gnl_device *device = gnl_device_open(NULL, &error);
    assert_ok(device, error);
    for (size_t seed = 0; seed < fuzz_rounds(60); seed++)
        run_program(device, seed);
    gnl_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_match_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
