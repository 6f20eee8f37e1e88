// SmolLM3: Llama with no RoPE in every fourth layer.
#include "models/llama.h"

// Despite its name, the list has 1 for the layers that have RoPE.
static bool layer_has_rope(nn_loader *l) {
    uint32_t interval = nn_size(l, NAME(NULL, "no_rope_layer_interval"), 4);
    return nn_real(l, NAME(NULL, "no_rope_layers"), (l->layer + 1) % interval) != 0;
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_forbid(l, NAME(NULL, "use_sliding_window"));
    llama *model = llama_begin(l, shape);
    if (!model)
        return NULL;
    nn_attention_desc attention = nn_attention_settings(l, &model->decoder);
    nn_pair_as_llama(l, &attention);
    const nn_rope *rope = attention.rope;
    for (l->layer = 0; l->layer < model->decoder.layer_count; l->layer++) {
        attention.rope = layer_has_rope(l) ? rope : NULL;
        llama_load_layer(l, model, &attention, nn_load_feed_forward);
    }
    return model;
}

static const nn_default defaults[] = {{"rope_theta", 2e6, false},
                                      {"rms_norm_eps", 1e-6, true},
                                      {"max_position_embeddings", 32768, true},
                                      {"num_key_value_heads", 4, false},
                                      {0}};

const architecture smollm3_architecture = {.name = "smollm3",
                                           .hugging_face_types = {"smollm3"},
                                           .defaults = defaults,
                                           .embeds = true,
                                           .load = load,
                                           .forward = llama_forward};
