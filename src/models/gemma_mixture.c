#include "models/gemma_mixture.h"

#include "nn/decoder.h"
#include "nn/experts.h"

#include <math.h>

struct gemma_mixture {
    nn_norm before_router, before_experts, after_experts, after_shared;
    nn_experts_weights experts;
};

gnl_tensor *gemma_mix(nn_builder *b, const gemma_mixture *w, gnl_tensor *x, gnl_tensor *fed) {
    gnl_tensor *scores = nn_apply(b, &w->experts.router, nn_rms_norm(b, &w->before_router, x));
    scores = gnl_scale(scores, 1 / sqrtf((float)w->experts.desc.width));
    gnl_tensor *shared = nn_rms_norm(b, &w->after_shared, fed);
    gnl_tensor *mixed = nn_route(b, &w->experts, scores, nn_rms_norm(b, &w->before_experts, x), NULL);
    return gnl_add(shared, nn_rms_norm(b, &w->after_experts, mixed));
}

const gemma_mixture *gemma_load_mixture(nn_loader *l, uint32_t width, float epsilon) {
    const nn_name router = IN_LAYER("ffn_gate_inp", "router.proj");
    if (!nn_flag(l, NAME(NULL, "enable_moe_block"), nn_is_gguf(l) && nn_find(l, router, "weight")))
        return NULL;
    nn_experts_desc experts = nn_experts_settings_with(l, width, "top_k_experts");
    experts.router = router;
    experts.module = "experts";
    experts.scales = IN_LAYER("ffn_down_exps.scale", "router.per_expert_scale");
    experts.glu.gelu = true;
    gemma_mixture *w = nn_allocate(l, 1, sizeof *w);
    if (!w)
        return NULL;
    w->before_router.weight = nn_load_floats(l, nn_expect(l, IN_LAYER("ffn_gate_inp", "router"), "scale", 1, width));
    w->before_router.epsilon = epsilon;
    w->before_experts = nn_load_norm(l, IN_LAYER("pre_ffw_norm_2", "pre_feedforward_layernorm_2"), width, epsilon);
    w->after_experts = nn_load_norm(l, IN_LAYER("post_ffw_norm_2", "post_feedforward_layernorm_2"), width, epsilon);
    w->after_shared = nn_load_norm(l, IN_LAYER("post_ffw_norm_1", "post_feedforward_layernorm_1"), width, epsilon);
    w->experts = nn_load_experts(l, &experts);
    return w;
}
