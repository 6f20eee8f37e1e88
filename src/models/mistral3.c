// Ministral 3 and Mistral Small 3, without their vision: Llama with queries that grow past the original context.
#include "models/llama.h"

#include <math.h>

static const nn_default ministral3_defaults[] = {
    {"rope_theta", 10000, false}, {"rms_norm_eps", 1e-5, false},     {"max_position_embeddings", 262144, false},
    {"head_dim", 128, false},     {"num_key_value_heads", 8, false}, {0}};

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "text_config.model_type"), "ministral3, mistral");
    bool ministral3 = span_is(nn_string(l, NAME(NULL, "model_type"), ""), "ministral3");
    l->defaults = ministral3 ? ministral3_defaults : mistral_defaults;
    if (ministral3)
        nn_rope_setting(l, NULL, "llama_4_scaling_beta", NN_REQUIRED); // without it, transformers assumes YaRN
    llama *model = llama_begin(l, shape);
    if (!model)
        return NULL;
    nn_attention_desc attention = nn_attention_settings(l, &model->decoder);
    nn_pair_as_llama(l, &attention);
    attention.window = nn_size(l, NAME(NULL, "sliding_window"), 0);
    attention.query_scale.strength =
        (float)nn_rope_setting(l, "attention.temperature_scale", "llama_4_scaling_beta", 0);
    attention.query_scale.period = (uint32_t)fmax(fmin(nn_original_context(l, shape->context), NN_MAX_SIZE), 1);
    for (l->layer = 0; l->layer < model->decoder.layer_count; l->layer++)
        llama_load_layer(l, model, &attention, nn_load_feed_forward);
    return model;
}

const architecture mistral3_architecture = {.name = "mistral3",
                                            .hugging_face_types = {"mistral3", "ministral3"},
                                            .ignored = {"vision_tower.", "multi_modal_projector."},
                                            .embeds = true,
                                            .load = load,
                                            .forward = llama_forward};
