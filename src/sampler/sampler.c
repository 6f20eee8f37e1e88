#include "sampler/sampler.h"

#include "base/numbers.h"
#include "ops/op.h"

#include <math.h>
#include <stdlib.h>

// The scan notes the top logit of each chunk, so that the pick can skip most chunks.
enum { CHUNK = 128 };

// The words of a slot, and of a row of each kernel's result.
typedef struct layout {
    uint32_t vocabulary, slots, chunks;
    uint32_t settings, state, ranks, lists;
} layout;

static layout layout_of(uint32_t vocabulary, uint32_t slots) {
    uint32_t chunks = CEIL_DIV(vocabulary, CHUNK), padded = chunks * CHUNK;
    return (layout){.vocabulary = vocabulary,
                    .slots = slots,
                    .chunks = chunks,
                    .settings = (uint32_t)sizeof(sampler_settings) / 4 + padded / 32,
                    .state = (uint32_t)sizeof(sampler_state) / 4 + padded + padded / 32,
                    .ranks = padded + ROUND_UP(chunks, 4),
                    .lists = chunks + 2 * vocabulary};
}

uint32_t sampler_most_rows(const gpu_caps *caps, uint32_t vocabulary) {
    layout words = layout_of(vocabulary, 1);
    uint64_t bytes = MIN(MIN(caps->max_binding_bytes, caps->max_buffer_bytes), 1024 * MIB);
    return (uint32_t)MAX(bytes / 4 / MAX(words.lists, words.state), 1);
}

sampler sampler_lay_out(gnl_device *device, uint32_t vocabulary, uint32_t slots, uint32_t rows) {
    layout words = layout_of(vocabulary, slots);
    return (sampler){.device = device,
                     .vocabulary = vocabulary,
                     .slots = slots,
                     .rows = rows,
                     .settings.bytes = 4ULL * words.settings * slots,
                     .state.bytes = 4ULL * words.state * slots,
                     .results.bytes = 4ULL * rows};
}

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

static bool write_slot(const sampler *s, gpu_range all, uint32_t slot, size_t offset, const void *data, size_t bytes,
                       gnl_error *error) {
    gpu_range part = {all.buffer, all.offset + all.bytes / s->slots * slot + offset, bytes};
    return gpu_write(s->device, part, data, error);
}

bool sampler_write_settings(const sampler *s, uint32_t slot, const sampler_settings *settings, const uint32_t *mask,
                            gnl_error *error) {
    size_t mask_bytes = sampler_mask_words(s->vocabulary) * sizeof *mask;
    return write_slot(s, s->settings, slot, 0, settings, sizeof *settings, error) &&
           (!settings->masked || write_slot(s, s->settings, slot, sizeof *settings, mask, mask_bytes, error));
}

bool sampler_write_state(const sampler *s, uint32_t slot, const int32_t *tokens, size_t count, gnl_error *error) {
    sampler_state state = {.token = (uint32_t)tokens[count - 1], .position = (uint32_t)count - 1};
    memset(state.recent, 0xff, sizeof state.recent);
    for (size_t position = count - MIN(count, SAMPLER_RECENT); position < count; position++)
        state.recent[position % SAMPLER_RECENT] = (uint32_t)tokens[position];
    return write_slot(s, s->state, slot, 0, &state, sizeof state, error);
}

bool sampler_write_adjustments(const sampler *s, uint32_t slot, const sampler_settings *settings,
                               const gnl_bias *biases, size_t bias_count, const int32_t *reply, size_t reply_length,
                               gnl_error *error) {
    size_t padded = ROUND_UP((size_t)s->vocabulary, CHUNK);
    float *added = calloc(padded, sizeof *added);
    uint32_t *seen = calloc(padded / 32, sizeof *seen);
    bool written = (added && seen) || FAIL_MEMORY(error);
    for (size_t i = 0; written && i < bias_count; i++)
        added[biases[i].token] += biases[i].bias;
    for (size_t i = 0; written && i < reply_length; i++) {
        uint32_t token = (uint32_t)reply[i], bit = 1U << token % 32;
        added[token] -= settings->frequency + (seen[token / 32] & bit ? 0 : settings->presence);
        seen[token / 32] |= bit;
    }
    size_t start = sizeof(sampler_state), bytes = padded * sizeof *added;
    written = written && write_slot(s, s->state, slot, start, added, bytes, error) &&
              write_slot(s, s->state, slot, start + bytes, seen, padded / 8, error);
    free(added);
    free(seen);
    return written;
}

// ---- Kernels ----

enum { INPUT, SETTINGS, TARGETS, STATE };

static void define_common(kernel *k, const gnl_tensor *node) {
    const layout *words = node->parameters;
    kernel_read(k, "settings", node->sources[SETTINGS]);
    kernel_read(k, "targets", node->sources[TARGETS]);
    kernel_set(k, "VOCABULARY", words->vocabulary);
    kernel_set(k, "SLOTS", words->slots);
    kernel_set(k, "CHUNK", CHUNK);
    kernel_set(k, "CHUNKS", words->chunks);
    kernel_set(k, "RECENT", SAMPLER_RECENT);
    kernel_set(k, "SETTINGS_WORDS", words->settings);
    kernel_set(k, "STATE_WORDS", words->state);
    kernel_set(k, "RANK_WORDS", words->ranks);
    kernel_set(k, "LIST_WORDS", words->lists);
    kernel_expand(k, "sampler/common.wgsl");
}

static void generate_scan(kernel *k, const gnl_tensor *node) {
    uint32_t threads = kernel_threads(k->caps, 128);
    kernel_launch(k, (kernel_grid){threads, CEIL_DIV(node->sources[INPUT]->shape[0], threads * 4), 1, node->shape[1]});
    kernel_reduction(k, (kernel_team){.function = "chunk_max", .value = "u32", .members = CHUNK / 4, .maximum = true});
    kernel_read(k, "logits", node->sources[INPUT]);
    kernel_read(k, "state", node->sources[STATE]);
    kernel_write(k, "ranks", node);
    define_common(k, node);
    kernel_expand(k, "sampler/scan.wgsl");
}

static void generate_pick(kernel *k, const gnl_tensor *node) {
    kernel_launch(k, (kernel_grid){kernel_threads(k->caps, 256), 1, 1, node->shape[1]});
    kernel_read(k, "ranks", node->sources[INPUT]);
    kernel_write(k, "lists", node);
    kernel_write(k, "state", node->sources[STATE]);
    kernel_write(k, "results", node->target);
    define_common(k, node);
    kernel_expand(k, "sampler/pick.wgsl");
}

static void generate_tokens(kernel *k, const gnl_tensor *node) {
    uint32_t rows = node->shape[1], threads = kernel_threads(k->caps, 32);
    kernel_launch(k, (kernel_grid){threads, 1, threads, rows});
    kernel_read(k, "given", node->sources[0]);
    kernel_read(k, "slots", node->sources[1]);
    kernel_read(k, "state", node->sources[2]);
    kernel_write(k, "tokens", node);
    kernel_set(k, "ROWS", rows);
    kernel_set(k, "STATE_WORDS", node->sources[2]->shape[0]);
    kernel_expand(k, "sampler/tokens.wgsl");
}

static const op scan_op = {.name = "sample_scan", .kind = OP_OPAQUE, .generate = generate_scan};
static const op pick_op = {.name = "sample_pick", .kind = OP_OPAQUE, .generate = generate_pick};
static const op tokens_op = {.name = "sampled_tokens", .kind = OP_OPAQUE, .generate = generate_tokens};

static gnl_tensor *slots_of(const sampler *s, gnl_graph *graph, gpu_range memory) {
    return graph_external(graph, TENSOR_U32, SHAPE((uint32_t)(memory.bytes / 4 / s->slots), s->slots), memory);
}

void sampler_build(const sampler *s, gnl_tensor *logits, gnl_tensor *targets) {
    if (!logits || !targets)
        return;
    gnl_graph *graph = logits->graph;
    layout words = layout_of(s->vocabulary, s->slots);
    node_desc node = {.op = &scan_op,
                      .type = TENSOR_U32,
                      .shape = SHAPE(words.ranks, s->rows),
                      .batched = true,
                      .sources = {logits, slots_of(s, graph, s->settings), targets, slots_of(s, graph, s->state)},
                      .parameters = &words,
                      .parameter_bytes = sizeof words};
    node.sources[INPUT] = graph_node(graph, &node);
    node.op = &pick_op;
    node.shape = SHAPE(words.lists, s->rows);
    node.target = graph_external(graph, TENSOR_U32, SHAPE(1, s->rows), s->results);
    graph_node(graph, &node);
}

gnl_tensor *sampler_tokens(const sampler *s, gnl_tensor *given, gnl_tensor *slots) {
    if (!given || !slots)
        return NULL;
    return graph_node(given->graph, &(node_desc){.op = &tokens_op,
                                                 .type = TENSOR_U32,
                                                 .shape = tensor_shape_of(given),
                                                 .batched = given->batched,
                                                 .sources = {given, slots, slots_of(s, given->graph, s->state)}});
}
