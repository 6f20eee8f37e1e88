// Whole graphs, as ggml's scheduler cuts them up and its allocator lays their tensors over each other.
#include "base/numbers.h"
#include "host.h"
#include "support/fuzz.h"

enum { SIDE = 8, INPUTS = 2, STEPS = 24, MAX_VALUES = INPUTS + STEPS };

typedef struct run {
    struct ggml_context *context;
    struct ggml_cgraph *graph;
    ggml_backend_sched_t scheduler;
    struct ggml_tensor *values[MAX_VALUES]; // the inputs come first
    size_t count;
} run;

static run start_run(const host *h, bool on_plugin) {
    run r = {.context = new_context()};
    r.graph = ggml_new_graph(r.context);
    ggml_backend_t backends[] = {h->plugin, h->cpu};
    r.scheduler = ggml_backend_sched_new(backends + !on_plugin, NULL, 1 + on_plugin, 512, false, false);
    for (; r.count < INPUTS; r.count++) {
        r.values[r.count] = ggml_new_tensor_2d(r.context, GGML_TYPE_F32, SIDE, SIDE);
        ggml_set_input(r.values[r.count]);
        ggml_backend_sched_set_tensor_backend(r.scheduler, r.values[r.count], backends[!on_plugin]);
    }
    return r;
}

static void add_value(run *r, struct ggml_tensor *value) {
    r->values[r->count++] = value;
    ggml_build_forward_expand(r->graph, value);
}

static void compute(run *r, uint64_t seed) {
    if (!r->values[0]->buffer)
        assert_true(ggml_backend_sched_alloc_graph(r->scheduler, r->graph));
    for (size_t i = 0; i < INPUTS; i++)
        fill_randomly(r->values[i], &seed);
    assert_int_equal(ggml_backend_sched_graph_compute(r->scheduler, r->graph), GGML_STATUS_SUCCESS);
}

static void end_run(run *r) {
    ggml_backend_sched_free(r->scheduler);
    ggml_free(r->context);
}

// Only the CPU runs a custom op, so it splits the graph.
static void negate(struct ggml_tensor *to, const struct ggml_tensor *from, int thread, int threads, void *user) {
    (void)thread, (void)threads, (void)user;
    for (int64_t i = 0; i < ggml_nelements(to); i++)
        ((float *)to->data)[i] = -((const float *)from->data)[i];
}

static struct ggml_tensor *half_of(struct ggml_context *c, struct ggml_tensor *of, size_t row) {
    return ggml_view_2d(c, of, SIDE, SIDE / 2, of->nb[1], row * of->nb[1]);
}

static struct ggml_tensor *random_step(const run *r, uint64_t *seed) {
    struct ggml_context *c = r->context;
    struct ggml_tensor *a = r->values[r->count - 1 - random_below(seed, 2)];
    struct ggml_tensor *b = r->values[random_below(seed, (uint32_t)r->count)];
    // What is written in place must not have a stale copy on the other back end.
    struct ggml_tensor *fresh = ggml_scale(c, a, 0.75F);
    switch (random_below(seed, 10)) {
    case 0:
        return ggml_add(c, fresh, b);
    case 1:
        return ggml_tanh(c, ggml_mul_mat(c, a, b));
    case 2:
        return ggml_cont(c, ggml_transpose(c, a));
    case 3:
        return ggml_map_custom1(c, a, negate, 1, NULL);
    case 4:
        return ggml_tanh_inplace(c, ggml_add_inplace(c, fresh, b));
    case 5:
        return ggml_reshape_2d(c, ggml_rms_norm(c, ggml_reshape_2d(c, a, 2 * SIDE, SIDE / 2), 0.1F), SIDE, SIDE);
    case 6:
        return ggml_concat(c, half_of(c, a, 3), half_of(c, b, 1), 1);
    case 7:
        return ggml_acc_inplace(c, fresh, half_of(c, b, 2), a->nb[1], a->nb[2], a->nb[3], a->nb[1]);
    case 8:
        return ggml_cpy(c, ggml_transpose(c, b), fresh);
    default:
        return ggml_soft_max(c, a);
    }
}

static run random_run(const host *h, bool on_plugin, uint64_t seed) {
    run r = start_run(h, on_plugin);
    add_value(&r, ggml_add(r.context, r.values[0], r.values[1]));
    while (r.count < MAX_VALUES) {
        struct ggml_tensor *value = random_step(&r, &seed);
        if (r.count + 1 == MAX_VALUES || random_below(&seed, 6) == 0) {
            ggml_set_output(value);
            ggml_set_output(value->view_src ? value->view_src : value);
        }
        add_value(&r, value);
    }
    // Left to itself, the scheduler may part an op in place from its memory.
    for (int i = 0; on_plugin && i < ggml_graph_n_nodes(r.graph); i++) {
        struct ggml_tensor *node = ggml_graph_node(r.graph, i);
        if (!node->view_src)
            ggml_backend_sched_set_tensor_backend(r.scheduler, node,
                                                  node->op == GGML_OP_MAP_CUSTOM1 ? h->cpu : h->plugin);
        else if (node->op != GGML_OP_VIEW && node->op != GGML_OP_RESHAPE && node->op != GGML_OP_TRANSPOSE)
            ggml_backend_sched_set_tensor_backend(r.scheduler, node, h->plugin);
    }
    return r;
}

void random_graphs_match_the_cpu(void **state) {
    for (uint64_t seed = 0; seed < fuzz_rounds(40); seed++) {
        run ours = random_run(*state, true, seed), theirs = random_run(*state, false, seed);
        for (uint64_t inputs = 0; inputs < 2; inputs++) {
            compute(&ours, inputs);
            compute(&theirs, inputs);
            for (size_t i = INPUTS; i < MAX_VALUES; i++)
                if (ours.values[i]->flags & GGML_TENSOR_FLAG_OUTPUT)
                    assert_close(ours.values[i], theirs.values[i], 1e-3);
        }
        end_run(&ours);
        end_run(&theirs);
    }
}

// Its values are a norm, and then a product of that, with a chain after it.
static run layer_run(const host *h, bool on_plugin) {
    run r = start_run(h, on_plugin);
    add_value(&r, ggml_rms_norm(r.context, r.values[0], 0.1F));
    add_value(&r, ggml_mul_mat(r.context, r.values[1], r.values[INPUTS]));
    struct ggml_tensor *chain = ggml_silu(r.context, ggml_scale_inplace(r.context, r.values[INPUTS + 1], 2));
    add_value(&r, ggml_add(r.context, ggml_tanh(r.context, chain), r.values[1]));
    return r;
}

void a_chain_is_fused_and_its_plan_kept(void **state) {
    host *h = *state;
    for (int round = 0; round < 2; round++) {
        run r = layer_run(h, true);
        h->plans = 0;
        compute(&r, 1);
        compute(&r, 2);
        // The same nodes under no number, as a host that builds its graph anew would give them.
        assert_int_equal(ggml_backend_graph_compute(h->plugin, ggml_graph_dup(r.context, r.graph, false)), 0);
        assert_int_equal(h->plans, 1);      // in the second round too: the first one's plan went with its buffer
        assert_int_equal(h->dispatches, 3); // the last node stands alone, as its sources must reach memory
        end_run(&r);
    }
}

void plans_are_bounded_in_number(void **state) {
    enum { KEPT = 256 };
    host *h = *state;
    struct ggml_context *context = new_context();
    struct ggml_tensor *x = ggml_new_tensor_1d(context, GGML_TYPE_F32, SIDE);
    struct ggml_cgraph *graphs[KEPT + 1];
    for (size_t i = 0; i < COUNT_OF(graphs); i++) {
        graphs[i] = ggml_new_graph_custom(context, 4, false);
        ggml_build_forward_expand(graphs[i], ggml_scale(context, x, (float)i + 2));
    }
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, h->plugin);
    h->plans = 0;
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        ggml_backend_graph_compute(h->plugin, graphs[i]);
    ggml_backend_graph_compute(h->plugin, graphs[1]);
    assert_int_equal(h->plans, KEPT + 1);
    ggml_backend_graph_compute(h->plugin, graphs[0]);
    assert_int_equal(h->plans, KEPT + 2);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
}

// As llama.cpp's imatrix does.
static bool take_input_of_product(struct ggml_tensor *node, bool asking, void *floats) {
    if (!asking)
        ggml_backend_tensor_get(node->src[1], floats, 0, ggml_nbytes(node->src[1]));
    return node->op == GGML_OP_MUL_MAT;
}

void a_callback_sees_the_sources_of_its_node(void **state) {
    float seen[2][SIDE * SIDE] = {{0}, {1}};
    for (int on_plugin = 0; on_plugin < 2; on_plugin++) {
        run r = layer_run(*state, on_plugin);
        ggml_backend_sched_set_eval_callback(r.scheduler, take_input_of_product, seen[on_plugin]);
        compute(&r, 1);
        end_run(&r);
    }
    for (size_t i = 0; i < COUNT_OF(seen[0]); i++)
        assert_float_equal(seen[0][i], seen[1][i], 1e-5);
}

// A host with no scheduler may not ask.
void an_operation_that_was_declined_fails_cleanly(void **state) {
    const host *h = *state;
    struct ggml_context *context = new_context();
    struct ggml_tensor *node =
        ggml_map_custom1(context, ggml_new_tensor_1d(context, GGML_TYPE_F32, 4), negate, 1, NULL);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, node);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, h->plugin);
    assert_false(ggml_backend_supports_op(h->plugin, node));
    assert_int_equal(ggml_backend_graph_compute(h->plugin, graph), GGML_STATUS_FAILED);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
}
