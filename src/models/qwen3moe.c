// The mixtures of experts of Qwen3 and Qwen3-VL, such as 30B-A3B.
#include "models/architecture.h"
#include "models/mixture.h"

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "hidden_act"), "silu, swish");
    nn_forbid(l, NAME(NULL, "use_sliding_window"));
    nn_decoder d = nn_load_decoder(l, shape);
    mixture *model = nn_allocate(l, 1, sizeof *model + d.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = d;
    bool sees = strcmp(l->architecture, "qwen3vlmoe") == 0;
    shape->deep_layers = d.layer_count - 1;
    nn_attention_desc attention = sees ? nn_grid_attention_settings(l, &d, 20, 20) : nn_attention_settings(l, &d);
    nn_add_head_norms(&attention);
    nn_experts_desc experts = nn_experts_settings(l, d.width);
    experts.normalized = nn_flag(l, NAME(NULL, "norm_topk_prob"), nn_is_gguf(l) || sees);
    for (l->layer = 0; l->layer < d.layer_count; l->layer++) {
        mixture_layer *w = &model->layers[l->layer];
        w->attention_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), d.width, d.epsilon);
        w->attention = nn_load_attention(l, &attention);
        w->experts_norm = nn_load_norm(l, IN_LAYER("ffn_norm", "post_attention_layernorm"), d.width, d.epsilon);
        w->experts = nn_load_experts(l, &experts);
    }
    return model;
}

static const nn_default defaults[] = {{"rope_theta", 10000, false},
                                      {"rms_norm_eps", 1e-6, true},
                                      {"max_position_embeddings", 32768, true},
                                      {"num_key_value_heads", 4, false},
                                      {0}};

const architecture qwen3moe_architecture = {.name = "qwen3moe",
                                            .hugging_face_types = {"qwen3_moe"},
                                            .defaults = defaults,
                                            .load = load,
                                            .forward = mixture_forward};

static const nn_default seeing_defaults[] = {
    {"rope_theta", 500000, false}, {"rms_norm_eps", 1e-6, true}, {"max_position_embeddings", 128000, true}, {0}};

const architecture qwen3vlmoe_architecture = {.name = "qwen3vlmoe",
                                              .hugging_face_types = {"qwen3_vl_moe", "qwen3_vl_moe_text"},
                                              .defaults = seeing_defaults,
                                              .ignored = {"visual."},
                                              .load = load,
                                              .forward = mixture_forward};
