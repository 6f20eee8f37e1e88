// To Gemma 3, Gemma 4 adds wider heads in the layers that see the whole context, a small embedding of each
// token for each layer, last layers that reuse earlier keys and values, and in one size experts.
#include "base/numbers.h"
#include "models/gemma.h"

#include <math.h>

typedef struct gemma4_layer {
    gemma_block block;
    nn_linear input_gate, input_projection;
    nn_norm input_norm;
    const nn_matrix *scale;
} gemma4_layer;

typedef struct gemma4 {
    nn_decoder decoder;
    uint32_t input_size; // of each layer's own input; 0 is none
    const nn_matrix *input_embedding;
    nn_linear input_projection;
    nn_norm input_norm;
    gemma4_layer layers[];
} gemma4;

// The inputs of all layers, side by side.
static gnl_tensor *layer_inputs(nn_builder *b, const gemma4 *model, gnl_tensor *x) {
    gnl_tensor *looked_up = gemma_embed(b, model->input_embedding, model->input_size);
    gnl_tensor *projected = gnl_scale(nn_apply(b, &model->input_projection, x), 1 / sqrtf((float)model->decoder.width));
    projected = op_head_norm(projected, model->input_size, model->input_norm.epsilon);
    return gnl_scale(gnl_add(gnl_mul(projected, nn_vector(b, model->input_norm.weight)), looked_up), sqrtf(0.5F));
}

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const gemma4 *model = weights;
    const nn_decoder *d = &model->decoder;
    gnl_tensor *x = nn_place_spans(b, gemma_embed(b, d->embedding, d->width));
    gnl_tensor *inputs = model->input_size ? layer_inputs(b, model, x) : NULL;
    for (uint32_t i = 0; i < d->layer_count; i++) {
        const gemma4_layer *w = &model->layers[i];
        bool last = i + 1 == d->layer_count;
        x = gemma_apply_block(b, &w->block, x, last);
        if (inputs) {
            gnl_tensor *input = gnl_slice(inputs, 0, i * model->input_size, model->input_size);
            input = last ? nn_keep_wanted(b, input) : input;
            gnl_tensor *gated = gnl_mul(gnl_gelu_tanh(nn_apply(b, &w->input_gate, x)), input);
            x = gnl_add(x, nn_rms_norm(b, &w->input_norm, nn_apply(b, &w->input_projection, gated)));
        }
        if (w->scale)
            x = gnl_mul(x, nn_vector(b, w->scale));
    }
    return nn_logits(b, d, x);
}

// For all layers of the current one's kind. Files spell the sizes in several ways, so the matrices tell them.
static nn_attention_desc attention_settings(nn_loader *l, const nn_decoder *decoder, bool slides) {
    nn_attention_desc a = nn_attention_names(l, decoder);
    nn_add_head_norms(&a);
    a.value_norm = true;
    a.scale = 1;
    a.head_size = MAX(nn_rows_of(l, a.query) / a.heads, 1);
    a.key_heads = MAX(nn_rows_of(l, a.key) / a.head_size, 1);
    a.window = slides ? nn_size(l, NAME("attention.sliding_window", "sliding_window"), NN_REQUIRED) : 0;
    a.rope = slides ? gemma_local_rope(l, a.head_size) : nn_load_rope(l, a.head_size, decoder->context);
    if (!slides && nn_flag(l, NAME(NULL, "attention_k_eq_v"), nn_is_gguf(l) && !nn_find(l, a.value, "weight")))
        a.value = a.key;
    return a;
}

static void load_layer(nn_loader *l, gemma4 *model, const nn_attention_desc *attention) {
    const nn_decoder *d = &model->decoder;
    gemma4_layer *w = &model->layers[l->layer];
    bool doubled = attention->shared && nn_flag(l, NAME(NULL, "use_double_wide_mlp"), false);
    w->block = gemma_load_block(l, attention, nn_hidden_size(l) * (doubled ? 2 : 1));
    w->block.mixture = gemma_load_mixture(l, d->width, d->epsilon);
    if (model->input_size) {
        w->input_gate = nn_load_linear(l, IN_LAYER("inp_gate", "per_layer_input_gate"), d->width, model->input_size);
        w->input_projection = nn_load_linear(l, IN_LAYER("proj", "per_layer_projection"), model->input_size, d->width);
        w->input_norm = nn_load_norm(l, IN_LAYER("post_norm", "post_per_layer_input_norm"), d->width, d->epsilon);
    }
    const nn_name scale = IN_LAYER("layer_output_scale.weight", "layer_scalar");
    if (nn_find(l, scale, ""))
        w->scale = nn_load_floats(l, nn_expect(l, scale, "", 1, 1));
}

static void load_layer_inputs(nn_loader *l, gemma4 *model, uint32_t vocabulary) {
    const nn_decoder *d = &model->decoder;
    uint32_t size = nn_size(l, NAME("embedding_length_per_layer_input", "hidden_size_per_layer_input"), 0);
    uint32_t all = (uint32_t)MIN((uint64_t)size * d->layer_count, NN_MAX_SIZE);
    if (!size)
        return;
    model->input_size = size;
    model->input_embedding =
        nn_load_matrix(l, NAME("per_layer_token_embd", "model.embed_tokens_per_layer"), all, vocabulary);
    model->input_projection =
        nn_load_linear(l, NAME("per_layer_model_proj", "model.per_layer_model_projection"), d->width, all);
    model->input_norm =
        nn_load_norm(l, NAME("per_layer_proj_norm", "model.per_layer_projection_norm"), size, d->epsilon);
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "text_config.model_type"), "gemma4_text, gemma4_unified_text");
    nn_require(l, NAME(NULL, "use_bidirectional_attention"), "vision");
    nn_real(l, NAME("rope.freq_base", "rope_parameters.full_attention.rope_theta"), NN_REQUIRED);
    nn_decoder decoder = gemma_load_decoder(l, shape);
    gemma4 *model = nn_allocate(l, 1, sizeof *model + decoder.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = decoder;
    load_layer_inputs(l, model, shape->vocabulary);
    // GGUF does not state this. The released models have either it or inputs for each layer.
    bool both_ways = nn_is_gguf(l) ? !model->input_size : nn_has_setting(l, NAME(NULL, "use_bidirectional_attention"));
    shape->span_attention = both_ways ? SPANS_BOTH_WAYS_IN_WINDOWS : SPANS_CAUSAL;
    shape->span_token = nn_size(l, NAME(NULL, "pad_token_id"), 0);

    uint32_t sharing = nn_size(l, NAME("attention.shared_kv_layers", "num_kv_shared_layers"), 0);
    nn_attention_desc kinds[2] = {0};
    const nn_attention_weights *latest[2] = {0}; // of each kind, with keys and values of its own
    for (l->layer = 0; l->layer < decoder.layer_count; l->layer++) {
        bool slides = gemma_layer_slides(l) && l->layer + 1 < decoder.layer_count; // the last never does
        bool shares = l->layer + sharing >= decoder.layer_count;
        if (!latest[slides])
            kinds[slides] = attention_settings(l, &decoder, slides);
        if (shares && !latest[slides])
            LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                        "layer %u has no earlier one to take its keys from; use the whole model, not a draft model",
                        l->layer);
        kinds[slides].shared = shares ? latest[slides] : NULL;
        load_layer(l, model, &kinds[slides]);
        if (!shares)
            latest[slides] = &model->layers[l->layer].block.attention;
    }
    return model;
}

static const nn_default defaults[] = {
    {"rms_norm_eps", 1e-6, true},   {"max_position_embeddings", 131072, true},   {"num_attention_heads", 8, false},
    {"sliding_window", 512, false}, {"hidden_size_per_layer_input", 256, false}, {0}};

// Files keep the key and value weights of the layers that share.
const architecture gemma4_architecture = {.name = "gemma4",
                                          .hugging_face_types = {"gemma4", "gemma4_text"},
                                          .defaults = defaults,
                                          .ignored = {"vision_tower.", "audio_tower.", "embed_vision.", "embed_audio.",
                                                      "attn.k_", "attn.v_", ".attn_k", ".attn_v."},
                                          .load = load,
                                          .forward = forward};

static const nn_default unified_defaults[] = {{"rms_norm_eps", 1e-6, true},
                                              {"max_position_embeddings", 262144, true},
                                              {"num_attention_heads", 8, false},
                                              {"sliding_window", 1024, false},
                                              {0}};

// The 12B model's folder: the same decoder, with no inputs per layer.
const architecture gemma4_unified_architecture = {
    .name = "gemma4",
    .hugging_face_types = {"gemma4_unified", "gemma4_unified_text"},
    .defaults = unified_defaults,
    .ignored = {"vision_embedder.", "embed_vision.", "embed_audio.", "attn.k_", "attn.v_"},
    .load = load,
    .forward = forward};
