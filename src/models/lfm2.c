// LFM2: short convolutions between two gates, with attention in a few layers.
#include "models/architecture.h"
#include "nn/recurrent.h"

typedef struct short_convolution {
    nn_linear inputs, output;
    const nn_matrix *taps; // NULL in a layer with attention
    size_t state;
} short_convolution;

typedef struct layer {
    nn_norm mixer_norm, feed_forward_norm;
    short_convolution convolution;
    nn_attention_weights attention;
    nn_feed_forward feed_forward;
} layer;

typedef struct lfm2 {
    nn_decoder decoder;
    layer layers[];
} lfm2;

static gnl_tensor *convolve(nn_builder *b, const short_convolution *w, uint32_t width, gnl_tensor *x) {
    gnl_tensor *all = nn_apply(b, &w->inputs, x);
    gnl_tensor *gated = gnl_mul(gnl_slice(all, 0, 0, width), gnl_slice(all, 0, 2 * width, width));
    gnl_tensor *mixed = op_convolve(gated, nn_vector(b, w->taps), nn_recurrence(b, w->state));
    return nn_apply(b, &w->output, gnl_mul(mixed, gnl_slice(all, 0, width, width)));
}

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const lfm2 *model = weights;
    gnl_tensor *x = nn_embed(b, model->decoder.embedding);
    for (uint32_t i = 0; i < model->decoder.layer_count; i++) {
        const layer *w = &model->layers[i];
        gnl_tensor *h = nn_rms_norm(b, &w->mixer_norm, x);
        x = gnl_add(x, w->convolution.taps ? convolve(b, &w->convolution, model->decoder.width, h)
                                           : nn_attention(b, &w->attention, h));
        if (i + 1 == model->decoder.layer_count)
            x = nn_keep_wanted(b, x);
        x = gnl_add(x, nn_swiglu(b, &w->feed_forward, nn_rms_norm(b, &w->feed_forward_norm, x)));
    }
    return nn_logits(b, &model->decoder, x);
}

static short_convolution load_convolution(nn_loader *l, uint32_t width) {
    short_convolution w = {0};
    uint32_t count = nn_size(l, NAME("shortconv.l_cache", "conv_L_cache"), 3);
    if (count < 2 || count > CONVOLUTION_MAX_TAPS)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED, "a convolution of %u taps is not supported; use a model with 2 to %d",
                    count, CONVOLUTION_MAX_TAPS);
    w.inputs = nn_load_linear(l, IN_LAYER("shortconv.in_proj", "conv.in_proj"), width, 3 * width);
    w.output = nn_load_linear(l, IN_LAYER("shortconv.out_proj", "conv.out_proj"), width, width);
    nn_upload taps = nn_expect_taps(l, IN_LAYER("shortconv.conv", "conv.conv"), width, count);
    w.taps = taps.target = nn_reserve(l, &quant_f32, 1, taps.rows);
    nn_queue(l, taps);
    w.state = nn_add_state(l, taps.rows);
    return w;
}

// Read at a layer with attention, as GGUF gives the others no key heads.
static nn_attention_desc attention_settings(nn_loader *l, const nn_decoder *d) {
    nn_attention_desc a = nn_attention_settings(l, d);
    a.output = IN_LAYER("attn_output", "self_attn.out_proj");
    a.query_norm = IN_LAYER("attn_q_norm", "self_attn.q_layernorm");
    a.key_norm = IN_LAYER("attn_k_norm", "self_attn.k_layernorm");
    return a;
}

// config.json holds only the makings of the hidden size.
static nn_feed_forward load_feed_forward(nn_loader *l, uint32_t width) {
    const nn_name gate = IN_LAYER("ffn_gate", "feed_forward.w1");
    uint32_t hidden = nn_rows_of(l, gate);
    nn_feed_forward w;
    w.gate = nn_load_linear(l, gate, width, hidden);
    w.up = nn_load_linear(l, IN_LAYER("ffn_up", "feed_forward.w3"), width, hidden);
    w.down = nn_load_linear(l, IN_LAYER("ffn_down", "feed_forward.w2"), hidden, width);
    return w;
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_decoder d = nn_load_decoder_with(l, shape, NAME("token_embd_norm", "model.embedding_norm"), "norm_eps");
    lfm2 *model = nn_allocate(l, 1, sizeof *model + d.layer_count * sizeof *model->layers);
    if (!model)
        return NULL;
    model->decoder = d;
    nn_attention_desc attention = {0};
    for (l->layer = 0; l->layer < d.layer_count; l->layer++) {
        layer *w = &model->layers[l->layer];
        w->mixer_norm = nn_load_norm(l, IN_LAYER("attn_norm", "operator_norm"), d.width, d.epsilon);
        if (nn_find(l, IN_LAYER("attn_q", "self_attn.q_proj"), "weight")) {
            attention = attention.heads ? attention : attention_settings(l, &d);
            w->attention = nn_load_attention(l, &attention);
        } else {
            w->convolution = load_convolution(l, d.width);
        }
        w->feed_forward_norm = nn_load_norm(l, IN_LAYER("ffn_norm", "ffn_norm"), d.width, d.epsilon);
        w->feed_forward = load_feed_forward(l, d.width);
    }
    return model;
}

static const nn_default defaults[] = {{"rope_theta", 1e6, true},
                                      {"norm_eps", 1e-5, true},
                                      {"max_position_embeddings", 128000, true},
                                      {"num_key_value_heads", 8, false},
                                      {0}};

const architecture lfm2_architecture = {
    .name = "lfm2", .hugging_face_types = {"lfm2"}, .defaults = defaults, .load = load, .forward = forward};
