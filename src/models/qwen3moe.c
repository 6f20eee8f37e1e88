// Qwen3's mixtures of experts, such as 30B-A3B.
#include "models/architecture.h"
#include "nn/experts.h"

typedef struct layer {
    nn_norm attention_norm, experts_norm;
    nn_attention_weights attention;
    nn_experts_weights experts;
} layer;

typedef struct qwen3moe {
    nn_decoder decoder;
    layer layers[];
} qwen3moe;

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const qwen3moe *model = weights;
    gnl_tensor *x = nn_embed(b, model->decoder.embedding);
    for (uint32_t i = 0; i < model->decoder.layer_count; i++) {
        const layer *w = &model->layers[i];
        x = gnl_add(x, nn_attention(b, &w->attention, nn_rms_norm(b, &w->attention_norm, x)));
        if (i + 1 == model->decoder.layer_count)
            x = nn_keep_wanted(b, x);
        x = gnl_add(x, nn_experts(b, &w->experts, nn_rms_norm(b, &w->experts_norm, x)));
    }
    return nn_logits(b, &model->decoder, x);
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "hidden_act"), "silu, swish");
    nn_forbid(l, NAME(NULL, "use_sliding_window"));
    nn_decoder d = nn_load_decoder(l, shape);
    qwen3moe *model = nn_allocate(l, 1, sizeof *model + d.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = d;
    nn_attention_desc attention = nn_attention_settings(l, &d);
    nn_add_head_norms(&attention);
    nn_experts_desc experts = nn_experts_settings(l, d.width);
    experts.normalized = nn_flag(l, NAME(NULL, "norm_topk_prob"), nn_is_gguf(l));
    for (l->layer = 0; l->layer < d.layer_count; l->layer++) {
        layer *w = &model->layers[l->layer];
        w->attention_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), d.width, d.epsilon);
        w->attention = nn_load_attention(l, &attention);
        w->experts_norm = nn_load_norm(l, IN_LAYER("ffn_norm", "post_attention_layernorm"), d.width, d.epsilon);
        w->experts = nn_load_experts(l, &experts);
    }
    return model;
}

const architecture qwen3moe_architecture = {
    .name = "qwen3moe", .hugging_face_types = {"qwen3_moe"}, .load = load, .forward = forward};
