// Llama 2 and 3, Mistral and SmolLM2: pre-norm blocks of grouped-query attention and SwiGLU.
#include "models/architecture.h"

enum { MAX_LAYERS = 1024 };

typedef struct llama_layer {
    nn_norm attention_norm, feed_forward_norm;
    nn_attention_weights attention;
    nn_feed_forward feed_forward;
} llama_layer;

typedef struct llama {
    const nn_matrix *embedding, *head;
    nn_norm final_norm;
    uint32_t layer_count;
    llama_layer layers[];
} llama;

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const llama *model = weights;
    gnl_tensor *x = nn_embed(b, model->embedding);
    for (uint32_t i = 0; i < model->layer_count; i++) {
        const llama_layer *w = &model->layers[i];
        x = gnl_add(x, nn_attention(b, &w->attention, nn_rms_norm(b, &w->attention_norm, x)));
        if (i + 1 == model->layer_count)
            x = nn_keep_wanted(b, x);
        x = gnl_add(x, nn_swiglu(b, &w->feed_forward, nn_rms_norm(b, &w->feed_forward_norm, x)));
    }
    return nn_matmul(b, model->head, nn_rms_norm(b, &model->final_norm, x));
}

#define IN_LAYER(gguf, hugging_face) NAME("blk.#." gguf, "model.layers.#." hugging_face)

static llama_layer load_layer(nn_loader *l, const nn_attention_desc *attention, uint32_t hidden, float epsilon) {
    uint32_t width = attention->width;
    llama_layer w;
    w.attention_norm = nn_load_norm(l, IN_LAYER("attn_norm", "input_layernorm"), width, epsilon);
    w.attention = nn_load_attention(l, attention);
    w.feed_forward_norm = nn_load_norm(l, IN_LAYER("ffn_norm", "post_attention_layernorm"), width, epsilon);
    w.feed_forward.gate = nn_load_linear(l, IN_LAYER("ffn_gate", "mlp.gate_proj"), width, hidden);
    w.feed_forward.up = nn_load_linear(l, IN_LAYER("ffn_up", "mlp.up_proj"), width, hidden);
    w.feed_forward.down = nn_load_linear(l, IN_LAYER("ffn_down", "mlp.down_proj"), hidden, width);
    return w;
}

static nn_attention_desc attention_settings(nn_loader *l, uint32_t context) {
    nn_attention_desc a = {.query = IN_LAYER("attn_q", "self_attn.q_proj"),
                           .key = IN_LAYER("attn_k", "self_attn.k_proj"),
                           .value = IN_LAYER("attn_v", "self_attn.v_proj"),
                           .output = IN_LAYER("attn_output", "self_attn.o_proj"),
                           .split_pairs = !nn_is_gguf(l)}; // the converter to GGUF has already reordered them
    a.width = nn_size(l, NAME("embedding_length", "hidden_size"), NN_REQUIRED);
    a.heads = nn_size(l, NAME("attention.head_count", "num_attention_heads"), NN_REQUIRED);
    a.key_heads = nn_size(l, NAME("attention.head_count_kv", "num_key_value_heads"), a.heads);
    if (span_is(nn_string(l, NAME(NULL, "model_type"), ""), "mistral"))
        a.window = nn_size(l, NAME(NULL, "sliding_window"), 0);
    a.rope = nn_load_rope(l, nn_size(l, NAME("attention.key_length", "head_dim"), a.width / a.heads), context);
    return a;
}

static const void *load(nn_loader *l, model_shape *shape) {
    const nn_name embedding = NAME("token_embd", "model.embed_tokens"), head = NAME("output", "lm_head");
    uint32_t layers = nn_size(l, NAME("block_count", "num_hidden_layers"), NN_REQUIRED);
    uint32_t hidden = nn_size(l, NAME("feed_forward_length", "intermediate_size"), NN_REQUIRED);
    float epsilon = (float)nn_real(l, NAME("attention.layer_norm_rms_epsilon", "rms_norm_eps"), 1e-6);
    shape->context = nn_size(l, NAME("context_length", "max_position_embeddings"), 2048);
    shape->vocabulary = nn_rows_of(l, embedding);
    nn_attention_desc attention = attention_settings(l, shape->context);
    span activation = nn_string(l, NAME(NULL, "hidden_act"), "silu");
    if (!span_is(activation, "silu") && !span_is(activation, "swish"))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED, "the model's hidden_act is not silu, the only one supported for llama");
    if (nn_size(l, NAME("expert_count", NULL), 0))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED, "mixtures of experts are not supported; use a dense model");
    if (layers > MAX_LAYERS)
        LOADER_FAIL(l, GNL_ERROR_LIMIT, "the model has %u layers, and the limit is %d", layers, MAX_LAYERS);

    llama *model = nn_allocate(l, 1, sizeof *model + layers * sizeof *model->layers);
    if (!model)
        return NULL;
    model->layer_count = layers;
    model->embedding = nn_load_matrix(l, embedding, attention.width, shape->vocabulary);
    for (l->layer = 0; l->layer < layers; l->layer++)
        model->layers[l->layer] = load_layer(l, &attention, hidden, epsilon);
    model->final_norm = nn_load_norm(l, NAME("output_norm", "model.norm"), attention.width, epsilon);
    bool tied = !nn_find(l, head, "weight") && nn_flag(l, NAME(NULL, "tie_word_embeddings"), true);
    model->head = tied ? model->embedding : nn_load_matrix(l, head, attention.width, shape->vocabulary);
    return model;
}

const architecture llama_architecture = {
    .name = "llama", .hugging_face_types = {"llama", "mistral"}, .load = load, .forward = forward};
