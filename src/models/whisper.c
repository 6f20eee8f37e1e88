#include "models/whisper.h"

#include "base/numbers.h"

#include <stdio.h>

enum {
    TAPS = 3, // of each convolution
    MOST_MEL_BINS = 256,
    MOST_ROWS = 8192, // of sound, and of text
    FEWEST_ROWS = 16,
    ENGLISH_VOCABULARY = 51864,
};

static const float epsilon = 1e-5F;

// ---- Graphs ----

// A view of `rows` sets of taps, each of `channels` values.
static gnl_tensor *view_taps(gnl_tensor *of, uint32_t channels, uint32_t rows, const uint64_t strides[3]) {
    gnl_tensor *view = of ? graph_view(of) : NULL;
    if (view) {
        memcpy(view->shape, (uint32_t[]){channels, TAPS, rows, 1}, sizeof view->shape);
        memcpy(view->stride, (uint64_t[]){strides[0], strides[1], strides[2], strides[2] * rows}, sizeof view->stride);
    }
    return view;
}

// A product with each row's neighbours, laid out as the weights are: a channel's taps side by side.
static gnl_tensor *convolve(nn_builder *b, const nn_linear *weights, gnl_tensor *padded, uint32_t rows, uint64_t step) {
    uint32_t channels = weights->outputs[0].matrix->columns / TAPS;
    gnl_tensor *patches = graph_scratch(b->graph, TENSOR_F32, SHAPE(channels * TAPS, rows));
    gnl_copy(view_taps(patches, channels, rows, (uint64_t[]){TAPS, 1, (uint64_t)channels * TAPS}),
             view_taps(padded, channels, rows, (uint64_t[]){1, channels, channels * step}));
    return gnl_gelu(nn_apply(b, weights, patches));
}

static gnl_tensor *attend_to_self(nn_builder *b, const whisper_layer *w, gnl_tensor *x) {
    return gnl_add(x, nn_attention(b, &w->attention, nn_layer_norm(b, &w->attention_norm, x)));
}

static gnl_tensor *feed_forward(nn_builder *b, const whisper_layer *w, gnl_tensor *x) {
    gnl_tensor *hidden = gnl_gelu(nn_apply(b, &w->up, nn_layer_norm(b, &w->feed_forward_norm, x)));
    return gnl_add(x, nn_apply(b, &w->down, hidden));
}

void whisper_encode(nn_builder *b, const whisper *model, gnl_tensor *frames, gnl_tensor *hidden,
                    gnl_tensor *const *sound) {
    uint32_t rows = model->sound_rows;
    gnl_tensor *places = nn_look_up(b, model->encoder.positions, b->positions);
    gnl_copy(gnl_slice(hidden, 1, 1, 2 * rows), convolve(b, &model->convolutions[0], frames, 2 * rows, 1));
    gnl_tensor *x = gnl_add(convolve(b, &model->convolutions[1], hidden, rows, 2), places);
    for (uint32_t i = 0; i < model->encoder.layer_count; i++)
        x = feed_forward(b, &model->encoder.layers[i], attend_to_self(b, &model->encoder.layers[i], x));
    x = nn_layer_norm(b, &model->encoder.final_norm, x);
    for (size_t i = 0; i < model->decoder.layer_count; i++) {
        gnl_tensor *both[NN_MAX_OUTPUTS] = {0};
        nn_apply_joined(b, &model->decoder.layers[i].cross_keys_and_values, x, both);
        gnl_copy(sound[2 * i], both[0]);
        gnl_copy(sound[2 * i + 1], both[1]);
    }
}

gnl_tensor *whisper_decode(nn_builder *b, const whisper *model, gnl_tensor *const *sound, gnl_tensor *last_row) {
    gnl_tensor *x = nn_embed(b, model->embedding);
    x = gnl_add(x, nn_look_up(b, model->decoder.positions, b->positions));
    for (size_t i = 0; i < model->decoder.layer_count; i++) {
        const whisper_layer *w = &model->decoder.layers[i];
        const attention_desc heads = {.head_size = w->attention.desc.head_size, .scale = w->attention.desc.scale};
        x = attend_to_self(b, w, x);
        gnl_tensor *query = nn_apply(b, &w->cross_query, nn_layer_norm(b, &w->cross_norm, x));
        gnl_tensor *heard = op_attention(query, sound[2 * i], sound[2 * i + 1], last_row, heads);
        x = feed_forward(b, w, gnl_add(x, nn_apply(b, &w->cross_output, heard)));
    }
    return nn_matmul(b, model->head, nn_layer_norm(b, &model->decoder.final_norm, x));
}

// ---- Weights ----

#define SETTING(key) NAME(NULL, key)
#define IN_STACK(decodes, name) NAME(NULL, (decodes) ? "model.decoder." name : "model.encoder." name)
#define IN_BLOCK(decodes, name) IN_STACK(decodes, "layers.#." name)

static void load_cross_attention(nn_loader *l, whisper_layer *w, uint32_t width) {
    const nn_output_desc both[] = {{.name = IN_BLOCK(true, "encoder_attn.k_proj"), .rows = width},
                                   {.name = IN_BLOCK(true, "encoder_attn.v_proj"), .rows = width}};
    w->cross_norm = nn_load_layer_norm(l, IN_BLOCK(true, "encoder_attn_layer_norm"), width, epsilon);
    w->cross_query = nn_load_linear(l, IN_BLOCK(true, "encoder_attn.q_proj"), width, width);
    w->cross_keys_and_values = nn_load_joined(l, width, both, COUNT_OF(both));
    w->cross_output = nn_load_linear(l, IN_BLOCK(true, "encoder_attn.out_proj"), width, width);
}

static void load_layer(nn_loader *l, whisper_layer *w, uint32_t width, bool decodes) {
    uint32_t heads = nn_size(l, SETTING(decodes ? "decoder_attention_heads" : "encoder_attention_heads"), NN_REQUIRED);
    uint32_t hidden = nn_size(l, SETTING(decodes ? "decoder_ffn_dim" : "encoder_ffn_dim"), NN_REQUIRED);
    w->attention_norm = nn_load_layer_norm(l, IN_BLOCK(decodes, "self_attn_layer_norm"), width, epsilon);
    w->attention = nn_load_attention(l, &(nn_attention_desc){.query = IN_BLOCK(decodes, "self_attn.q_proj"),
                                                             .key = IN_BLOCK(decodes, "self_attn.k_proj"),
                                                             .value = IN_BLOCK(decodes, "self_attn.v_proj"),
                                                             .output = IN_BLOCK(decodes, "self_attn.out_proj"),
                                                             .width = width,
                                                             .heads = heads,
                                                             .key_heads = heads,
                                                             .head_size = width / heads});
    if (decodes)
        load_cross_attention(l, w, width);
    w->feed_forward_norm = nn_load_layer_norm(l, IN_BLOCK(decodes, "final_layer_norm"), width, epsilon);
    w->up = nn_load_linear(l, IN_BLOCK(decodes, "fc1"), width, hidden);
    w->down = nn_load_linear(l, IN_BLOCK(decodes, "fc2"), hidden, width);
}

static void load_layers(nn_loader *l, whisper_stack *stack, uint32_t width, bool decodes) {
    stack->layer_count = nn_layer_count(l, SETTING(decodes ? "decoder_layers" : "encoder_layers"));
    stack->layers = nn_allocate(l, stack->layer_count, sizeof *stack->layers);
    for (l->layer = 0; stack->layers && l->layer < stack->layer_count; l->layer++)
        load_layer(l, &stack->layers[l->layer], width, decodes);
    stack->final_norm = nn_load_layer_norm(l, IN_STACK(decodes, "layer_norm"), width, epsilon);
}

static nn_linear load_convolution(nn_loader *l, nn_name name, uint32_t channels, uint32_t width) {
    const uint64_t shape[4] = {TAPS, channels, width, 1};
    nn_upload upload = nn_expect_shaped(l, name, "weight", channels * TAPS, width, shape);
    upload.target = nn_reserve(l, nn_gpu_format(l, &upload), upload.columns, width);
    nn_queue(l, upload);
    return (nn_linear){.output_count = 1,
                       .outputs = {{.matrix = upload.target, .rows = width, .biased = true}},
                       .biases = nn_load_floats(l, nn_expect(l, name, "bias", 1, width))};
}

// ---- Settings ----

static uint32_t size_within(nn_loader *l, const char *key, uint32_t usual, uint32_t least, uint32_t most) {
    uint32_t size = nn_size(l, SETTING(key), usual);
    if (size < least || size > most)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED, "the model's %s is %u; use a model with %u to %u", key, size, least,
                    most);
    return size;
}

// Older folders keep such lists in config.json.
static void ban(const nn_loader *l, const char *list, float *bans, uint32_t vocabulary, float where) {
    char key[64];
    snprintf(key, sizeof key, "generation.%s", list);
    const meta_value *tokens = checkpoint_meta(l->source, key);
    tokens = tokens ? tokens : checkpoint_meta(l->source, list);
    for (size_t i = 0; tokens && tokens->kind == META_ARRAY && i < tokens->count; i++) {
        meta_value token = meta_item(tokens, i);
        if (token.kind == META_INTEGER && token.integer >= 0 && token.integer < vocabulary)
            bans[token.integer] = where;
    }
}

static void load_generation_settings(nn_loader *l, whisper *model, uint32_t vocabulary) {
    model->bans = nn_allocate(l, ROUND_UP(vocabulary, 4), sizeof *model->bans);
    if (!model->bans)
        return;
    ban(l, "begin_suppress_tokens", model->bans, vocabulary, WHISPER_BANNED_FIRST);
    ban(l, "suppress_tokens", model->bans, vocabulary, WHISPER_BANNED);
    model->multilingual = nn_flag(l, SETTING("generation.is_multilingual"), vocabulary != ENGLISH_VOCABULARY);
    double latest = nn_real(l, SETTING("generation.max_initial_timestamp_index"), UINT32_MAX);
    model->latest_first_timestamp = (uint32_t)MIN(latest, UINT32_MAX);
    const meta_value *language = checkpoint_meta(l->source, "generation.language");
    if (language && language->kind == META_STRING)
        model->language = arena_string(&l->memory, language->string.data, language->string.length);
}

static const void *load(nn_loader *l, model_shape *shape) {
    const nn_name embedding = IN_STACK(true, "embed_tokens"), head = NAME(NULL, "proj_out");
    if (nn_is_gguf(l))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED, "Whisper is not supported as GGUF; use its Hugging Face folder");
    nn_require(l, SETTING("activation_function"), "gelu");
    nn_forbid(l, SETTING("scale_embedding"));
    nn_find_body(l, embedding);
    whisper *model = nn_allocate(l, 1, sizeof *model);
    if (!model)
        return NULL;
    uint32_t width = model->width = nn_size(l, SETTING("d_model"), NN_REQUIRED);
    model->mel_bins = size_within(l, "num_mel_bins", 80, 8, MOST_MEL_BINS);
    model->sound_rows = size_within(l, "max_source_positions", 1500, FEWEST_ROWS, MOST_ROWS);
    *shape = (model_shape){.vocabulary = nn_rows_of(l, embedding),
                           .context = size_within(l, "max_target_positions", 448, FEWEST_ROWS, MOST_ROWS),
                           .width = width,
                           .learned_positions = true,
                           .headless = true};
    load_generation_settings(l, model, shape->vocabulary);

    // Whisper was released in F16, so folders in F32 lose nothing by it, and gain tensor cores.
    const quant_format *asked = l->quantize_to, *halves = quant_find("F16");
    l->quantize_to = halves;
    model->convolutions[0] = load_convolution(l, IN_STACK(false, "conv1"), model->mel_bins, width);
    model->convolutions[1] = load_convolution(l, IN_STACK(false, "conv2"), width, width);
    model->encoder.positions = nn_load_matrix(l, IN_STACK(false, "embed_positions"), width, model->sound_rows);
    model->decoder.positions = nn_load_matrix(l, IN_STACK(true, "embed_positions"), width, shape->context);
    l->quantize_to = asked ? asked : halves;
    load_layers(l, &model->encoder, width, false);
    l->cache_count = 0; // the encoder keeps no keys
    load_layers(l, &model->decoder, width, true);
    model->head = model->embedding = nn_load_matrix(l, embedding, width, shape->vocabulary);
    if (nn_find(l, head, "weight") || !nn_flag(l, SETTING("tie_word_embeddings"), true))
        model->head = nn_load_matrix(l, head, width, shape->vocabulary);
    return model;
}

const architecture whisper_architecture = {
    .name = "whisper", .hugging_face_types = {"whisper"}, .transcribes = true, .load = load};
