// gpt-oss: experts with a limited GLU, and attention with sinks that has a window in every other layer.
#include "models/architecture.h"
#include "models/mixture.h"

static nn_experts_desc experts_settings(nn_loader *l, uint32_t width) {
    nn_experts_desc experts = nn_experts_settings(l, width);
    experts.router = IN_LAYER("ffn_gate_inp", "mlp.router");
    experts.biased = true;
    experts.interleaved = !nn_is_gguf(l);
    experts.glu = (expert_glu){.limit = (float)nn_real(l, NAME(NULL, "swiglu_limit"), 7),
                               .sharpness = (float)nn_real(l, NAME(NULL, "swiglu_alpha"), 1.702)};
    return experts;
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_decoder d = nn_load_decoder(l, shape);
    mixture *model = nn_allocate(l, 1, sizeof *model + d.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = d;
    l->unrounded_yarn = nn_is_gguf(l); // as config.json says, and GGUF has no key for
    // Where it is unstated, transformers assumes YaRN, and a factor in GGUF is no linear one.
    l->states_rope_scaling = !nn_is_gguf(l) || nn_has_setting(l, NAME("rope.scaling.factor", NULL));
    nn_attention_desc attention = nn_attention_settings(l, &d);
    nn_experts_desc experts = experts_settings(l, d.width);
    uint32_t window = nn_size(l, NAME("attention.sliding_window", "sliding_window"), 0);
    for (l->layer = 0; l->layer < d.layer_count; l->layer++) {
        mixture_layer *w = &model->layers[l->layer];
        attention.window = nn_layer_slides(l, l->layer % 2 == 0) ? window : 0;
        w->attention_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), d.width, d.epsilon);
        w->attention = nn_load_attention(l, &attention);
        nn_upload sinks = nn_expect(l, IN_LAYER("attn_sinks.weight", "self_attn.sinks"), "", 1, attention.heads);
        w->attention.sinks = sinks.target = nn_reserve(l, &quant_f32, 1, attention.heads);
        nn_queue(l, sinks);
        w->experts_norm =
            nn_load_norm(l, IN_LAYER("post_attention_norm", "post_attention_layernorm"), d.width, d.epsilon);
        w->experts = nn_load_experts(l, &experts);
    }
    return model;
}

static const nn_default defaults[] = {{"rope_theta", 150000, true},
                                      {"rms_norm_eps", 1e-5, true},
                                      {"max_position_embeddings", 131072, true},
                                      {"head_dim", 64, true},
                                      {"sliding_window", 128, true},
                                      {"num_key_value_heads", 8, false},
                                      {0}};

const architecture gpt_oss_architecture = {.name = "gpt-oss",
                                           .hugging_face_types = {"gpt_oss"},
                                           .defaults = defaults,
                                           .load = load,
                                           .forward = mixture_forward};
