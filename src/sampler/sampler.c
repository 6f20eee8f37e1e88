#include "sampler/sampler.h"

#include "base/numbers.h"
#include "ops/op.h"

#include <math.h>

// The scan notes the top logit of each chunk, so that the pick can skip most chunks.
enum { CHUNK = 128 };

bool sampler_settings_from(const gnl_sampling *sampling, sampler_settings *settings, gnl_error *error) {
    const struct {
        const char *name;
        float value, most;
    } ranges[] = {{"temperature", sampling->temperature, 1000},
                  {"top-p", sampling->top_p, 1},
                  {"min-p", sampling->min_p, 1},
                  {"repeat penalty", sampling->repeat_penalty, 1000}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (!(ranges[i].value >= 0 && ranges[i].value <= ranges[i].most))
            return FAIL(error, GNL_ERROR_ARGUMENT, "%s is %g; give a value from 0 to %g", ranges[i].name,
                        ranges[i].value, ranges[i].most);
    bool greedy = sampling->temperature < 1e-6F;
    *settings = (sampler_settings){
        .temperature = greedy ? 0 : sampling->temperature,
        .top_p = greedy || sampling->top_p == 0 ? 1 : sampling->top_p,
        .log_min_p = logf(fmaxf(sampling->min_p, 1e-30F)),
        .penalty = sampling->repeat_penalty == 0 ? 1 : fmaxf(sampling->repeat_penalty, 1e-6F),
        .top_k = greedy ? 0 : sampling->top_k,
        .seed = {(uint32_t)sampling->seed, (uint32_t)(sampling->seed >> 32)},
    };
    return true;
}

sampler_state sampler_state_after(const int32_t *tokens, size_t count) {
    sampler_state state = {.token = (uint32_t)tokens[count - 1], .position = (uint32_t)count - 1};
    memset(state.recent, 0xff, sizeof state.recent);
    for (size_t position = count - MIN(count, SAMPLER_RECENT); position < count; position++)
        state.recent[position % SAMPLER_RECENT] = (uint32_t)tokens[position];
    return state;
}

static void define_common(kernel *k, const gnl_tensor *node) {
    uint32_t vocabulary = *(const uint32_t *)node->parameters;
    kernel_read(k, "settings", node->sources[1]);
    kernel_set(k, "VOCABULARY", vocabulary);
    kernel_set(k, "CHUNK", CHUNK);
    kernel_set(k, "CHUNKS", CEIL_DIV(vocabulary, CHUNK));
    kernel_set(k, "RECENT", SAMPLER_RECENT);
    kernel_expand(k, "sampler/common.wgsl");
}

static void generate_scan(kernel *k, const gnl_tensor *node) {
    uint32_t threads = kernel_threads(k->caps, 128);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(node->sources[0]->shape[0], threads * 4), 1, 1});
    kernel_reduction(k, (kernel_team){.function = "chunk_max", .value = "u32", .members = CHUNK / 4, .maximum = true});
    kernel_read(k, "logits", node->sources[0]);
    kernel_read(k, "state", node->sources[2]);
    kernel_write(k, "ranks", node);
    define_common(k, node);
    kernel_expand(k, "sampler/scan.wgsl");
}

static void generate_pick(kernel *k, const gnl_tensor *node) {
    kernel_launch(k, (kernel_grid){kernel_threads(k->caps, 256), 1, 1, 1});
    kernel_read(k, "ranks", node->sources[0]);
    kernel_write(k, "lists", node);
    kernel_write(k, "state", node->target);
    define_common(k, node);
    kernel_expand(k, "sampler/pick.wgsl");
}

static const op scan_op = {.name = "sample_scan", .kind = OP_OPAQUE, .generate = generate_scan};
static const op pick_op = {.name = "sample_pick", .kind = OP_OPAQUE, .generate = generate_pick};

void sampler_build(gnl_tensor *logits, gpu_range settings_memory, gpu_range state_memory) {
    if (!logits)
        return;
    gnl_graph *graph = logits->graph;
    gnl_tensor *settings = graph_external(graph, TENSOR_U32, SHAPE(sizeof(sampler_settings) / 4), settings_memory);
    gnl_tensor *state = graph_external(graph, TENSOR_U32, SHAPE(sizeof(sampler_state) / 4), state_memory);
    uint32_t vocabulary = logits->shape[0], chunks = CEIL_DIV(vocabulary, CHUNK);
    gnl_tensor *ranks = graph_node(graph, &(node_desc){.op = &scan_op,
                                                       .type = TENSOR_U32,
                                                       .shape = SHAPE(chunks * (CHUNK + 1)),
                                                       .sources = {logits, settings, state},
                                                       .parameters = &vocabulary,
                                                       .parameter_bytes = sizeof vocabulary});
    graph_node(graph, &(node_desc){.op = &pick_op,
                                   .type = TENSOR_U32,
                                   .shape = SHAPE(chunks + 2 * vocabulary),
                                   .sources = {ranks, settings},
                                   .target = state,
                                   .parameters = &vocabulary,
                                   .parameter_bytes = sizeof vocabulary});
}
