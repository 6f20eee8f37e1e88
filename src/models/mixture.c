#include "models/mixture.h"

gnl_tensor *mixture_forward(nn_builder *b, const void *weights) {
    const mixture *model = weights;
    gnl_tensor *x = nn_place_spans(b, nn_embed(b, model->decoder.embedding));
    for (uint32_t i = 0; i < model->decoder.layer_count; i++) {
        const mixture_layer *w = &model->layers[i];
        x = gnl_add(x, nn_attention(b, &w->attention, nn_rms_norm(b, &w->attention_norm, x)));
        if (i + 1 == model->decoder.layer_count)
            x = nn_keep_wanted(b, x);
        x = gnl_add(x, nn_experts(b, &w->experts, nn_rms_norm(b, &w->experts_norm, x)));
        x = nn_deepen_spans(b, x, i);
    }
    return nn_logits(b, &model->decoder, x);
}
