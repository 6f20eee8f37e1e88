// Qwen3.5: gated delta nets, with gated attention in every fourth layer. The larger models have experts.
#include "base/numbers.h"
#include "models/architecture.h"
#include "nn/experts.h"
#include "nn/recurrent.h"

typedef struct layer {
    nn_norm mixer_norm, feed_forward_norm;
    bool recurrent;
    nn_delta_net_weights delta_net;
    nn_attention_weights attention;
    nn_feed_forward feed_forward;
    nn_experts_weights experts;
} layer;

typedef struct qwen35 {
    nn_decoder decoder;
    bool sparse;
    layer layers[];
} qwen35;

enum { GATE, QUERY, KEY, VALUE };

static gnl_tensor *gated_attention(nn_builder *b, const nn_attention_weights *w, gnl_tensor *x) {
    gnl_tensor *in[NN_MAX_OUTPUTS];
    nn_apply_joined(b, &w->inputs, x, in);
    return nn_apply(b, &w->output, gnl_gate(nn_attend(b, w, in[QUERY], in[KEY], in[VALUE]), in[GATE]));
}

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const qwen35 *model = weights;
    gnl_tensor *x = nn_place_spans(b, nn_embed(b, model->decoder.embedding));
    for (uint32_t i = 0; i < model->decoder.layer_count; i++) {
        const layer *w = &model->layers[i];
        gnl_tensor *h = nn_rms_norm(b, &w->mixer_norm, x);
        x = gnl_add(x, w->recurrent ? nn_delta_net(b, &w->delta_net, h) : gated_attention(b, &w->attention, h));
        if (i + 1 == model->decoder.layer_count)
            x = nn_keep_wanted(b, x);
        h = nn_rms_norm(b, &w->feed_forward_norm, x);
        x = gnl_add(x, model->sparse ? nn_experts(b, &w->experts, h) : nn_swiglu(b, &w->feed_forward, h));
    }
    return nn_logits(b, &model->decoder, x);
}

// In the query's tensor, each head is followed by its gate.
static nn_attention_weights load_gated_attention(nn_loader *l, const nn_attention_desc *a) {
    nn_attention_weights w = nn_load_heads(l, a);
    if (nn_failed(l))
        return w;
    uint32_t size = a->head_size, rows = a->heads * size, key_rows = a->key_heads * size;
    const nn_output_desc inputs[] = {
        [GATE] = {.name = a->query, .rows = rows, .first_row = size, .fused_rows = 2 * rows, .run = size},
        [QUERY] = {.name = a->query, .rows = rows, .pairing = nn_pairing_of(a), .fused_rows = 2 * rows, .run = size},
        [KEY] = {.name = a->key, .rows = key_rows, .pairing = nn_pairing_of(a)},
        [VALUE] = {.name = a->value, .rows = key_rows}};
    w.inputs = nn_load_joined(l, a->width, inputs, COUNT_OF(inputs));
    w.output = nn_load_linear(l, a->output, rows, a->width);
    return w;
}

static nn_experts_weights load_experts(nn_loader *l, uint32_t width) {
    nn_experts_desc experts = nn_experts_settings(l, width);
    experts.shared_hidden =
        nn_size(l, NAME("expert_shared_feed_forward_length", "shared_expert_intermediate_size"), NN_REQUIRED);
    return nn_load_experts(l, &experts);
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "hidden_act"), "silu, swish");
    l->norm_offset = nn_is_gguf(l) ? 0 : 1; // the converter to GGUF has already added it
    nn_decoder d = nn_load_decoder(l, shape);
    // GGUF counts the layers that draft further tokens, which go unused.
    uint32_t drafting = nn_size(l, NAME("nextn_predict_layers", NULL), 0);
    if (drafting && drafting < d.layer_count)
        l->first_spare_layer = d.layer_count -= drafting;
    qwen35 *model = nn_allocate(l, 1, sizeof *model + d.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = d;
    model->sparse = strcmp(l->architecture, "qwen35moe") == 0;
    delta_net_desc delta_net = nn_delta_net_settings(l, d.epsilon);
    nn_attention_desc attention = nn_grid_attention_settings(l, &d, 11, 10);
    nn_add_head_norms(&attention);
    for (l->layer = 0; l->layer < d.layer_count; l->layer++) {
        layer *w = &model->layers[l->layer];
        w->mixer_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), d.width, d.epsilon);
        w->recurrent = !nn_find(l, attention.query, "weight");
        if (w->recurrent)
            w->delta_net = nn_load_delta_net(l, delta_net, d.width);
        else
            w->attention = load_gated_attention(l, &attention);
        w->feed_forward_norm =
            nn_load_norm(l, IN_LAYER("post_attention_norm", "post_attention_layernorm"), d.width, d.epsilon);
        if (model->sparse)
            w->experts = load_experts(l, d.width);
        else
            w->feed_forward = nn_load_feed_forward(l, d.width, nn_hidden_size(l));
    }
    return model;
}

static const nn_default defaults[] = {
    {"rope_theta", 10000, false},          {"rms_norm_eps", 1e-6, true}, {"max_position_embeddings", 32768, true},
    {"partial_rotary_factor", 0.25, true}, {"head_dim", 256, false},     {0}};

const architecture qwen35_architecture = {.name = "qwen35",
                                          .hugging_face_types = {"qwen3_5", "qwen3_5_text"},
                                          .defaults = defaults,
                                          .ignored = {"visual.", "mtp."},
                                          .load = load,
                                          .forward = forward};

const architecture qwen35moe_architecture = {.name = "qwen35moe",
                                             .hugging_face_types = {"qwen3_5_moe", "qwen3_5_moe_text"},
                                             .defaults = defaults,
                                             .ignored = {"visual.", "mtp."},
                                             .load = load,
                                             .forward = forward};
