// Llama 2 and 3, Mistral, SmolLM2 and SmolVLM: pre-norm blocks of grouped-query attention and SwiGLU.
#include "models/llama.h"

gnl_tensor *llama_forward(nn_builder *b, const void *weights) {
    const llama *model = weights;
    gnl_tensor *x = nn_place_spans(b, nn_embed(b, model->decoder.embedding));
    for (uint32_t i = 0; i < model->decoder.layer_count; i++) {
        const llama_layer *w = &model->layers[i];
        x = gnl_add(x, nn_attention(b, &w->attention, nn_rms_norm(b, &w->attention_norm, x)));
        if (i + 1 == model->decoder.layer_count)
            x = nn_keep_wanted(b, x);
        x = gnl_add(x, nn_swiglu(b, &w->feed_forward, nn_rms_norm(b, &w->feed_forward_norm, x)));
        x = nn_deepen_spans(b, x, i);
    }
    return nn_logits(b, &model->decoder, x);
}

llama *llama_begin(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "hidden_act"), "silu, swish");
    nn_forbid(l, NAME("expert_count", NULL));
    nn_decoder decoder = nn_load_decoder(l, shape);
    llama *model = nn_allocate(l, 1, sizeof *model + decoder.layer_count * sizeof *model->layers);
    if (model)
        model->decoder = decoder;
    return model;
}

void llama_load_layer(nn_loader *l, llama *model, const nn_attention_desc *attention,
                      nn_feed_forward (*load_feed_forward)(nn_loader *loader, uint32_t width, uint32_t hidden)) {
    const nn_decoder *d = &model->decoder;
    llama_layer *w = &model->layers[l->layer];
    w->attention_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), d->width, d->epsilon);
    w->attention = nn_load_attention(l, attention);
    w->feed_forward_norm = nn_load_norm(l, IN_LAYER("ffn_norm", "post_attention_layernorm"), d->width, d->epsilon);
    w->feed_forward = load_feed_forward(l, d->width, nn_hidden_size(l));
}

nn_feed_forward llama_load_fused_feed_forward(nn_loader *l, nn_name gate_up, nn_name down, uint32_t width,
                                              uint32_t hidden) {
    nn_output_desc half = {.name = gate_up, .rows = hidden, .fused_rows = 2 * hidden};
    nn_feed_forward weights;
    weights.gate = nn_load_joined(l, width, &half, 1);
    half.first_row = hidden;
    weights.up = nn_load_joined(l, width, &half, 1);
    weights.down = nn_load_linear(l, down, hidden, width);
    return weights;
}

static const nn_default defaults[] = {
    {"rope_theta", 10000, true}, {"rms_norm_eps", 1e-6, true}, {"max_position_embeddings", 2048, true}, {0}};
const nn_default mistral_defaults[] = {
    {"rope_theta", 10000, false},      {"rms_norm_eps", 1e-6, false},   {"max_position_embeddings", 131072, false},
    {"num_key_value_heads", 8, false}, {"sliding_window", 4096, false}, {0}};

static const void *load(nn_loader *l, model_shape *shape) {
    bool mistral = span_is(nn_string(l, NAME(NULL, "model_type"), ""), "mistral");
    l->defaults = mistral ? mistral_defaults : defaults;
    llama *model = llama_begin(l, shape);
    if (!model)
        return NULL;
    nn_attention_desc attention = nn_attention_settings(l, &model->decoder);
    nn_pair_as_llama(l, &attention);
    if (mistral)
        attention.window = nn_size(l, NAME(NULL, "sliding_window"), 0);
    for (l->layer = 0; l->layer < model->decoder.layer_count; l->layer++)
        llama_load_layer(l, model, &attention, nn_load_feed_forward);
    return model;
}

const architecture llama_architecture = {.name = "llama",
                                         .hugging_face_types = {"llama", "mistral", "idefics3", "smolvlm"},
                                         .ignored = {"vision_model.", "connector."},
                                         .embeds = true,
                                         .load = load,
                                         .forward = llama_forward};
