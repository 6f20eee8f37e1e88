// Phi-3, 3.5 and 4: Llama with its matrices stored fused, and with LongRoPE in the long-context models.
#include "models/llama.h"

static nn_feed_forward load_feed_forward(nn_loader *l, uint32_t width, uint32_t hidden) {
    return llama_load_fused_feed_forward(l, IN_LAYER("ffn_up", "mlp.gate_up_proj"),
                                         IN_LAYER("ffn_down", "mlp.down_proj"), width, hidden);
}

static const void *load(nn_loader *l, model_shape *shape) {
    llama *model = llama_begin(l, shape);
    if (!model)
        return NULL;
    nn_attention_desc attention = nn_attention_settings(l, &model->decoder);
    attention.query = IN_LAYER("attn_qkv", "self_attn.qkv_proj");
    attention.fused = true;
    attention.window = nn_size(l, NAME("attention.sliding_window", "sliding_window"), 0);
    for (l->layer = 0; l->layer < model->decoder.layer_count; l->layer++)
        llama_load_layer(l, model, &attention, load_feed_forward);
    return model;
}

static const nn_default defaults[] = {
    {"rope_theta", 10000, true}, {"rms_norm_eps", 1e-5, true}, {"max_position_embeddings", 4096, true}, {0}};

const architecture phi3_architecture = {.name = "phi3",
                                        .hugging_face_types = {"phi3"},
                                        .defaults = defaults,
                                        .embeds = true,
                                        .load = load,
                                        .forward = llama_forward};
