// A transcriber's memory and its two plans.
#include "base/numbers.h"
#include "speech/transcriber.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

// `indices` holds these for each row of the sound.
enum { INDEX_POSITIONS, INDEX_RANGES, INDEX_KINDS };

// The vocabularies of Whisper's versions differ, so tokens are found by their spelling.
static bool find_tokens(gnl_transcriber *t, gnl_error *error) {
    speech_tokens *tokens = &t->tokens;
    const struct {
        const char *spelling;
        uint32_t *token;
    } wanted[] = {{"<|endoftext|>", &tokens->end},        {"<|startoftranscript|>", &tokens->start},
                  {"<|translate|>", &tokens->translate},  {"<|transcribe|>", &tokens->transcribe},
                  {"<|startofprev|>", &tokens->previous}, {"<|notimestamps|>", &tokens->no_timestamps}};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        *wanted[i].token = (uint32_t)tokenizer_find(t->model->tokenizer, wanted[i].spelling);
        if (*wanted[i].token >= t->model->info.vocabulary - 1 || (i && *wanted[i].token <= *wanted[i - 1].token))
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the model's tokenizer does not have %s where Whisper's does; copy the tokenizer's files from "
                        "the model that it was made from",
                        wanted[i].spelling);
    }
    tokens->no_speech = tokens->no_timestamps - 1;
    tokens->first_timestamp = tokens->no_timestamps + 1;
    return true;
}

static bool allocate_ranges(gnl_transcriber *t, gnl_error *error) {
    const whisper *w = t->weights;
    size_t sound_count = 2 * (size_t)w->decoder.layer_count;
    t->inputs.bytes = (t->window + 2ULL) * w->mel_bins * sizeof(float);
    t->hidden.bytes = (t->window + 1ULL) * w->width * sizeof(float);
    t->indices.bytes = ROUND_UP((uint64_t)INDEX_KINDS * w->sound_rows * sizeof(uint32_t), 16);
    t->bans.bytes = t->logits.bytes = ROUND_UP(t->model->info.vocabulary, 4ULL) * sizeof(float);
    t->state.bytes = ROUND_UP(sizeof(pick_state) + t->model->info.context * sizeof(uint32_t), 16);
    t->sound = calloc(sound_count, sizeof *t->sound);
    gpu_range **ranges = (gpu_range **)calloc(sound_count, sizeof *ranges);
    for (size_t i = 0; t->sound && ranges && i < sound_count; i++) {
        t->sound[i].bytes = (uint64_t)w->sound_rows * w->width * sizeof(uint16_t);
        ranges[i] = &t->sound[i];
    }
    bool made = ((t->sound && ranges) || FAIL_MEMORY(error)) &&
                slabs_allocate(&t->buffers, t->model->device, ranges, sound_count, error);
    free((void *)ranges);
    return made;
}

#define OWN_BUFFERS(t) {&(t)->inputs, &(t)->hidden, &(t)->indices, &(t)->bans, &(t)->logits, &(t)->state}

static bool allocate(gnl_transcriber *t, gnl_error *error) {
    gnl_device *device = t->model->device;
    const nn_cache_desc cache = {.context = t->model->info.context};
    bool made = allocate_ranges(t, error) && nn_cache_create(&t->cache, device, &t->model->declared, cache, error);
    gpu_range *own[] = OWN_BUFFERS(t);
    for (size_t i = 0; made && i < COUNT_OF(own); i++)
        made = (own[i]->buffer = gpu_buffer_create(device, own[i]->bytes, error));
    for (size_t i = 0; made && i < TRANSCRIBER_READBACKS; i++)
        made = (t->state_readbacks[i] = gpu_readback_create(device, t->state.bytes, error));
    if (!made || !(t->logits_readback = gpu_readback_create(device, t->logits.bytes, error)))
        return false;
    t->padded_frames = calloc(1, (size_t)t->inputs.bytes);
    t->host_state = calloc(1, (size_t)t->state.bytes);
    if (!t->padded_frames || !t->host_state)
        return FAIL_MEMORY(error);
    t->frames = t->padded_frames + t->weights->mel_bins;
    return true;
}

static bool write_constants(const gnl_transcriber *t, gnl_error *error) {
    size_t rows = t->weights->sound_rows;
    uint32_t *indices = calloc(1, (size_t)t->indices.bytes);
    if (!indices)
        return FAIL_MEMORY(error);
    for (uint32_t i = 0; i < rows; i++) {
        indices[INDEX_POSITIONS * rows + i] = i;
        indices[INDEX_RANGES * rows + i] = attention_range(0, (uint32_t)rows - 1);
    }
    gnl_device *device = t->model->device;
    bool written = gpu_write(device, t->indices, indices, error) && gpu_write(device, t->bans, t->weights->bans, error);
    free(indices);
    return written;
}

static gnl_tensor *view_indices(const gnl_transcriber *t, gnl_graph *graph, uint32_t first, uint32_t count) {
    const tensor_shape shape = SHAPE(1, INDEX_KINDS * t->weights->sound_rows);
    return gnl_slice(graph_external(graph, TENSOR_U32, shape, t->indices), 1, first, count);
}

static void build_encoder(const gnl_transcriber *t, gnl_graph *graph, gnl_tensor *const *sound) {
    const whisper *w = t->weights;
    nn_builder b = {.graph = graph, .depth = w->sound_rows};
    b.positions = view_indices(t, graph, INDEX_POSITIONS * w->sound_rows, w->sound_rows);
    b.ranges = view_indices(t, graph, INDEX_RANGES * w->sound_rows, w->sound_rows);
    if (b.ranges)
        whisper_encode(&b, w, graph_external(graph, TENSOR_F32, SHAPE(w->mel_bins, t->window + 2), t->inputs),
                       graph_external(graph, TENSOR_F32, SHAPE(w->width, t->window + 1), t->hidden), sound);
}

static void build_decoder(const gnl_transcriber *t, gnl_graph *graph, gnl_tensor *const *sound) {
    uint32_t vocabulary = t->model->info.vocabulary;
    gnl_tensor *state = graph_external(graph, TENSOR_U32, SHAPE(1, (uint32_t)t->state.bytes / 4), t->state);
    gnl_tensor *logits = graph_external(graph, TENSOR_F32, SHAPE(ROUND_UP(vocabulary, 4)), t->logits);
    gnl_tensor *bans = graph_external(graph, TENSOR_F32, SHAPE(ROUND_UP(vocabulary, 4)), t->bans);
    nn_builder b = {.graph = graph, .cache = &t->cache, .depth = t->model->info.context};
    b.tokens = gnl_slice(state, 1, offsetof(pick_state, token) / 4, 1);
    b.positions = gnl_slice(state, 1, offsetof(pick_state, position) / 4, 1);
    b.indices = b.cache_rows = b.last_keys = b.positions;
    gnl_tensor *last_row = view_indices(t, graph, (INDEX_POSITIONS + 1) * t->weights->sound_rows - 1, 1);
    gnl_copy(gnl_slice(logits, 0, 0, vocabulary), whisper_decode(&b, t->weights, sound, last_row));
    op_pick_speech(state, logits, bans, vocabulary, t->tokens);
}

static plan *make_plan(const gnl_transcriber *t,
                       void (*build)(const gnl_transcriber *, gnl_graph *, gnl_tensor *const *), gnl_error *error) {
    const whisper *w = t->weights;
    gnl_graph graph = {.caps = t->model->declared.caps};
    size_t count = 2 * (size_t)w->decoder.layer_count;
    gnl_tensor **sound = (gnl_tensor **)arena_alloc(&graph.memory, count, sizeof *sound);
    for (size_t i = 0; sound && i < count; i++)
        sound[i] = graph_external(&graph, TENSOR_F16, SHAPE(w->width, w->sound_rows), t->sound[i]);
    if (sound)
        build(t, &graph, sound);
    plan *made = sound || FAIL_MEMORY(error) ? plan_create(t->model->device, &graph, error) : NULL;
    graph_free(&graph);
    return made;
}

// At its fullest, a layer of the encoder holds its widest activation twice, and a few of the model's width.
gnl_session_info transcriber_estimate(const gnl_model *model) {
    const whisper *w = model->weights;
    uint64_t rows = w->sound_rows, sound = 2ULL * w->decoder.layer_count * rows * w->width * sizeof(uint16_t);
    const nn_cache_desc cache = {.context = model->info.context};
    return (gnl_session_info){.context = cache.context,
                              .cache_bytes = nn_cache_bytes(&model->declared, cache) + sound,
                              .work_bytes = rows * (2ULL * model->declared.widest + 6ULL * w->width) * sizeof(float)};
}

static bool check_model(const gnl_model *model, gnl_error *error) {
    if (!model)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a transcriber needs a model; check the result of gnl_model_load");
    if (!model->info.transcribes)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "%s models cannot transcribe; use Whisper, such as hf:openai/whisper-base",
                    model->info.architecture);
    return model->tokenizer ||
           FAIL(error, GNL_ERROR_ARGUMENT, "a transcriber writes text; load the model with its tokenizer");
}

gnl_transcriber *gnl_transcriber_create(gnl_model *model, gnl_error *error) {
    if (!check_model(model, error) || !model_check_device(model, error))
        return NULL;
    const whisper *weights = model->weights;
    gnl_transcriber *t = calloc(1, sizeof *t);
    if (t)
        *t = (gnl_transcriber){.model = model, .weights = weights, .window = 2 * weights->sound_rows};
    if (t ? find_tokens(t, error) && allocate(t, error) && write_constants(t, error) &&
                (t->encoder = make_plan(t, build_encoder, error)) && (t->decoder = make_plan(t, build_decoder, error))
          : FAIL_MEMORY(error))
        return t;
    gnl_transcriber_free(t);
    return NULL;
}

void gnl_transcriber_free(gnl_transcriber *transcriber) {
    if (!transcriber)
        return;
    gnl_device *device = transcriber->model->device;
    plan_free(transcriber->encoder);
    plan_free(transcriber->decoder);
    gpu_range *own[] = OWN_BUFFERS(transcriber);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        gpu_buffer_free(device, own[i]->buffer);
    for (size_t i = 0; i < TRANSCRIBER_READBACKS; i++)
        gpu_readback_free(device, transcriber->state_readbacks[i]);
    gpu_readback_free(device, transcriber->logits_readback);
    nn_cache_free(&transcriber->cache, device);
    slabs_free(&transcriber->buffers, device);
    replay_free(&transcriber->queue);
    free(transcriber->sound);
    free(transcriber->padded_frames);
    free(transcriber->host_state);
    free(transcriber);
}
