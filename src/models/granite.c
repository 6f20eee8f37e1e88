// Granite's dense models: Llama with constant factors on its embedding, attention scores, residuals and logits.
#include "models/llama.h"

typedef struct granite {
    const llama *stack;
    float embedding_scale, residual_scale, logit_divisor;
} granite;

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const granite *model = weights;
    const nn_decoder *d = &model->stack->decoder;
    gnl_tensor *x = gnl_scale(nn_embed(b, d->embedding), model->embedding_scale);
    for (uint32_t i = 0; i < d->layer_count; i++) {
        const llama_layer *w = &model->stack->layers[i];
        gnl_tensor *mixed = nn_attention(b, &w->attention, nn_rms_norm(b, &w->attention_norm, x));
        x = gnl_add(x, gnl_scale(mixed, model->residual_scale));
        if (i + 1 == d->layer_count)
            x = nn_keep_wanted(b, x);
        gnl_tensor *fed = nn_swiglu(b, &w->feed_forward, nn_rms_norm(b, &w->feed_forward_norm, x));
        x = gnl_add(x, gnl_scale(fed, model->residual_scale));
    }
    gnl_tensor *output = nn_logits(b, d, x);
    return b->ranges ? output : gnl_scale(output, 1 / model->logit_divisor);
}

// Granite 4's folders name it as the shared expert of a mixture that has no others.
static nn_feed_forward load_shared_expert(nn_loader *l, uint32_t width, uint32_t hidden) {
    hidden = nn_size(l, NAME(NULL, "shared_intermediate_size"), hidden);
    return llama_load_fused_feed_forward(l, IN_LAYER("ffn_up", "shared_mlp.input_linear"),
                                         IN_LAYER("ffn_down", "shared_mlp.output_linear"), width, hidden);
}

static float factor(nn_loader *l, nn_name name, double fallback) {
    float value = (float)nn_real(l, name, fallback);
    if (value == 0 && fallback != 0)
        LOADER_FAIL(l, GNL_ERROR_FORMAT, "the model's setting %s is 0; download or convert the model again",
                    nn_is_gguf(l) ? name.gguf : name.hugging_face);
    return value;
}

static const void *load(nn_loader *l, model_shape *shape) {
    bool hybrid = span_is(nn_string(l, NAME(NULL, "model_type"), ""), "granitemoehybrid");
    nn_forbid(l, NAME(NULL, "num_local_experts"));
    granite *model = nn_allocate(l, 1, sizeof *model);
    llama *stack = model ? llama_begin(l, shape) : NULL;
    if (!stack)
        return NULL;
    model->stack = stack;
    model->embedding_scale = factor(l, NAME("embedding_scale", "embedding_multiplier"), 1);
    model->residual_scale = factor(l, NAME("residual_scale", "residual_multiplier"), 1);
    model->logit_divisor = factor(l, NAME("logit_scale", "logits_scaling"), 1);

    nn_attention_desc attention = nn_attention_settings(l, &stack->decoder);
    nn_pair_as_llama(l, &attention);
    attention.scale = factor(l, NAME("attention.scale", "attention_multiplier"), nn_is_gguf(l) ? 0 : 1);
    // GGUF borrows this key to say whether there is RoPE at all.
    if (hybrid ? !span_is(nn_string(l, NAME(NULL, "position_embedding_type"), ""), "rope")
               : !nn_flag(l, NAME("rope.scaling.finetuned", NULL), true))
        attention.rope = NULL;
    for (l->layer = 0; l->layer < stack->decoder.layer_count; l->layer++) {
        nn_require(l, NAME(NULL, "layer_types"), "attention, full_attention");
        llama_load_layer(l, stack, &attention, hybrid ? load_shared_expert : nn_load_feed_forward);
    }
    return model;
}

static const nn_default defaults[] = {{"rope_theta", 10000, true},
                                      {"rms_norm_eps", 1e-6, true},
                                      {"max_position_embeddings", 2048, true},
                                      {"shared_intermediate_size", 1024, false},
                                      {0}};

const architecture granite_architecture = {.name = "granite",
                                           .hugging_face_types = {"granite", "granitemoehybrid"},
                                           .defaults = defaults,
                                           .embeds = true,
                                           .load = load,
                                           .forward = forward};
