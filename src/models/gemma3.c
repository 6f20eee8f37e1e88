// Gemma 3: five layers with a sliding window to each that sees the whole context.
#include "models/gemma.h"

#include <math.h>

typedef struct gemma3 {
    nn_decoder decoder;
    gemma_block blocks[];
} gemma3;

gnl_tensor *gemma_embed(nn_builder *b, const nn_matrix *table, uint32_t width) {
    return gnl_scale(nn_embed(b, table), sqrtf((float)width));
}

gnl_tensor *gemma_apply_block(nn_builder *b, const gemma_block *w, gnl_tensor *x, bool last) {
    gnl_tensor *mixed = nn_attention(b, &w->attention, nn_rms_norm(b, &w->before_attention, x));
    x = gnl_add(x, nn_rms_norm(b, &w->after_attention, mixed));
    if (last)
        x = nn_keep_wanted(b, x);
    gnl_tensor *fed = nn_geglu(b, &w->feed_forward, nn_rms_norm(b, &w->before_feed_forward, x));
    if (w->mixture)
        fed = gemma_mix(b, w->mixture, x, fed);
    return gnl_add(x, nn_rms_norm(b, &w->after_feed_forward, fed));
}

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const gemma3 *model = weights;
    const nn_decoder *d = &model->decoder;
    gnl_tensor *x = nn_place_spans(b, gemma_embed(b, d->embedding, d->width));
    for (uint32_t i = 0; i < d->layer_count; i++)
        x = gemma_apply_block(b, &model->blocks[i], x, i + 1 == d->layer_count);
    return nn_logits(b, d, x);
}

nn_decoder gemma_load_decoder(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "hidden_activation"), "gelu_pytorch_tanh");
    nn_forbid(l, NAME(NULL, "attn_logit_softcapping"));
    nn_decoder decoder = nn_load_decoder(l, shape);
    decoder.soft_cap = (float)nn_real(l, NAME("final_logit_softcapping", "final_logit_softcapping"), 0);
    return decoder;
}

bool gemma_layer_slides(nn_loader *l) {
    const nn_name pattern = NAME("attention.sliding_window_pattern", "sliding_window_pattern");
    if (nn_is_list(l, pattern))
        return nn_flag(l, pattern, false);
    return nn_layer_slides(l, (l->layer + 1) % nn_size(l, pattern, 6) != 0);
}

const nn_rope *gemma_local_rope(nn_loader *l, uint32_t head_size) {
    nn_require(l, NAME(NULL, "rope_parameters.sliding_attention.rope_type"), "default");
    double base = nn_real(l, NAME("rope.freq_base_swa", "rope_local_base_freq"), 10000);
    return nn_plain_rope(l, head_size, nn_real(l, NAME(NULL, "rope_parameters.sliding_attention.rope_theta"), base));
}

gemma_block gemma_load_block(nn_loader *l, const nn_attention_desc *attention, uint32_t hidden) {
    uint32_t width = attention->width;
    float epsilon = attention->epsilon;
    gemma_block w = {0};
    w.before_attention = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), width, epsilon);
    w.attention = nn_load_attention(l, attention);
    w.after_attention = nn_load_norm(l, IN_LAYER("post_attention_norm", "post_attention_layernorm"), width, epsilon);
    w.before_feed_forward = nn_load_norm(l, IN_LAYER("ffn_norm", "pre_feedforward_layernorm"), width, epsilon);
    w.feed_forward = nn_load_feed_forward(l, width, hidden);
    w.after_feed_forward = nn_load_norm(l, IN_LAYER("post_ffw_norm", "post_feedforward_layernorm"), width, epsilon);
    return w;
}

// EmbeddingGemma is a Gemma 3 whose tokens look both ways, and whose window is centred on each.
static void describe_embedding_gemma(model_shape *shape, uint32_t window) {
    shape->headless = shape->matryoshka = true;
    shape->reach = window / 2;
    shape->query_prompt = "task: search result | query: ";
    shape->document_prompt = "title: none | text: ";
}

static const void *load(nn_loader *l, model_shape *shape) {
    nn_require(l, NAME(NULL, "text_config.model_type"), "gemma3_text");
    shape->bidirectional |= nn_flag(l, NAME(NULL, "use_bidirectional_attention"), false);
    l->norm_offset = nn_is_gguf(l) ? 0 : 1; // the converter to GGUF has already added it
    nn_decoder decoder = gemma_load_decoder(l, shape);
    gemma3 *model = nn_allocate(l, 1, sizeof *model + decoder.layer_count * sizeof *model->blocks);
    if (!model)
        return NULL;
    model->decoder = decoder;
    shape->span_attention = SPANS_BOTH_WAYS;

    nn_attention_desc global = nn_attention_settings(l, &decoder);
    nn_add_head_norms(&global);
    // GGUF does not state the scale. Only the 27B model, which has 62 layers, departs from the head size.
    uint32_t usual = decoder.layer_count == 62 ? global.width / global.heads : global.head_size;
    global.scale = 1 / sqrtf((float)nn_size(l, NAME(NULL, "query_pre_attn_scalar"), usual));
    nn_attention_desc local = global;
    local.window = nn_size(l, NAME("attention.sliding_window", "sliding_window"), 0);
    local.rope = gemma_local_rope(l, local.head_size);
    if (shape->bidirectional)
        describe_embedding_gemma(shape, local.window);
    for (l->layer = 0; l->layer < decoder.layer_count; l->layer++)
        model->blocks[l->layer] =
            gemma_load_block(l, local.window && gemma_layer_slides(l) ? &local : &global, nn_hidden_size(l));
    return model;
}

static const void *load_embedding(nn_loader *l, model_shape *shape) {
    shape->bidirectional = true;
    return load(l, shape);
}

// The released folders rely on these.
static const nn_default defaults[] = {{"rope_theta", 1e6, true},
                                      {"rms_norm_eps", 1e-6, true},
                                      {"max_position_embeddings", 131072, true},
                                      {"num_attention_heads", 8, false},
                                      {"num_key_value_heads", 4, false},
                                      {"head_dim", 256, true},
                                      {"query_pre_attn_scalar", 256, false},
                                      {"sliding_window", 4096, false},
                                      {0}};

const architecture gemma3_architecture = {.name = "gemma3",
                                          .hugging_face_types = {"gemma3", "gemma3_text"},
                                          .defaults = defaults,
                                          .ignored = {"vision_tower.", "multi_modal_projector."},
                                          .embeds = true,
                                          .load = load,
                                          .forward = forward};

// Only GGUF tells it apart by name.
const architecture gemma_embedding_architecture = {
    .name = "gemma-embedding", .defaults = defaults, .embeds = true, .load = load_embedding, .forward = forward};
