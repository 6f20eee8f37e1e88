#include "nn/decoder.h"

enum { MAX_LAYERS = 1024 };

uint32_t nn_layer_count(nn_loader *l, nn_name name) {
    uint32_t layers = nn_size(l, name, NN_REQUIRED);
    if (layers > MAX_LAYERS)
        LOADER_FAIL(l, GNL_ERROR_LIMIT, "the model has %u layers, and the limit is %d", layers, MAX_LAYERS);
    return nn_failed(l) ? 0 : layers;
}

const nn_matrix *nn_load_head(nn_loader *l, const nn_matrix *embedding, model_shape *shape) {
    const nn_name head = NAME("output", "lm_head");
    bool stored = nn_find(l, head, "weight");
    const meta_value *outer = checkpoint_meta(l->source, "tie_word_embeddings"); // it overrules text_config's
    if (!stored && ((outer && outer->integer) || nn_flag(l, NAME(NULL, "tie_word_embeddings"), true)))
        return embedding;
    shape->headless = !stored && l->body && !*l->body;
    return shape->headless ? NULL : nn_load_matrix(l, head, shape->width, shape->vocabulary);
}

nn_decoder nn_load_decoder(nn_loader *l, model_shape *shape) {
    return nn_load_decoder_with(l, shape, NAME("output_norm", "model.norm"), "rms_norm_eps");
}

nn_decoder nn_load_decoder_with(nn_loader *l, model_shape *shape, nn_name final_norm, const char *epsilon_key) {
    const nn_name embedding = NAME("token_embd", "model.embed_tokens");
    nn_decoder d = {.layer_count = nn_layer_count(l, NAME("block_count", "num_hidden_layers"))};
    d.width = nn_size(l, NAME("embedding_length", "hidden_size"), NN_REQUIRED);
    d.context = nn_size(l, NAME("context_length", "max_position_embeddings"), NN_REQUIRED);
    d.epsilon = (float)nn_real(l, NAME("attention.layer_norm_rms_epsilon", epsilon_key), NN_REQUIRED);
    bool bidirectional = shape->bidirectional;
    if (!bidirectional && !nn_flag(l, NAME("attention.causal", "is_causal"), true))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "%s with attention that is not causal is not supported; use a causal model", l->architecture);
    nn_find_body(l, embedding);
    *shape = (model_shape){
        .vocabulary = nn_rows_of(l, embedding), .context = d.context, .width = d.width, .bidirectional = bidirectional};
    d.embedding = nn_load_matrix(l, embedding, d.width, shape->vocabulary);
    d.final_norm = nn_load_norm(l, final_norm, d.width, d.epsilon);
    d.head = nn_load_head(l, d.embedding, shape);
    return d;
}

gnl_tensor *nn_logits(nn_builder *b, const nn_decoder *decoder, gnl_tensor *x) {
    gnl_tensor *logits = nn_output(b, decoder->head, nn_rms_norm(b, &decoder->final_norm, x));
    return decoder->soft_cap != 0 && !b->ranges ? gnl_soft_cap(logits, decoder->soft_cap) : logits;
}

uint32_t nn_hidden_size(nn_loader *l) {
    return nn_size(l, NAME("feed_forward_length", "intermediate_size"), NN_REQUIRED);
}

nn_attention_desc nn_attention_names(nn_loader *l, const nn_decoder *decoder) {
    nn_attention_desc a = {.query = IN_LAYER("attn_q", "self_attn.q_proj"),
                           .key = IN_LAYER("attn_k", "self_attn.k_proj"),
                           .value = IN_LAYER("attn_v", "self_attn.v_proj"),
                           .output = IN_LAYER("attn_output", "self_attn.o_proj"),
                           .epsilon = decoder->epsilon,
                           .width = decoder->width,
                           .split_pairs = true};
    a.heads = nn_size(l, NAME("attention.head_count", "num_attention_heads"), NN_REQUIRED);
    return a;
}

static nn_attention_desc attention_sizes(nn_loader *l, const nn_decoder *decoder) {
    nn_attention_desc a = nn_attention_names(l, decoder);
    a.key_heads = nn_size(l, NAME("attention.head_count_kv", "num_key_value_heads"), a.heads);
    a.head_size = nn_size(l, NAME("attention.key_length", "head_dim"), a.width / a.heads);
    return a;
}

nn_attention_desc nn_attention_settings(nn_loader *l, const nn_decoder *decoder) {
    nn_attention_desc a = attention_sizes(l, decoder);
    a.rope = nn_load_rope(l, a.head_size, decoder->context);
    return a;
}

nn_attention_desc nn_grid_attention_settings(nn_loader *l, const nn_decoder *decoder, uint32_t row_pairs,
                                             uint32_t column_pairs) {
    nn_attention_desc a = attention_sizes(l, decoder);
    a.rope = nn_load_grid_rope(l, a.head_size, decoder->context, row_pairs, column_pairs);
    return a;
}

void nn_add_head_norms(nn_attention_desc *attention) {
    attention->query_norm = IN_LAYER("attn_q_norm", "self_attn.q_norm");
    attention->key_norm = IN_LAYER("attn_k_norm", "self_attn.k_norm");
}

bool nn_layer_slides(nn_loader *l, bool fallback) {
    const nn_name types = NAME(NULL, "layer_types");
    nn_require(l, types, "full_attention, sliding_attention");
    return span_is(nn_string(l, types, fallback ? "sliding_attention" : ""), "sliding_attention");
}
