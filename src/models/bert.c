// BERT, and RoBERTa and XLM-RoBERTa, whose positions start after the id of their padding token.
#include "models/bert.h"

#include "base/numbers.h"

static gnl_tensor *feed_forward(nn_builder *b, const nn_feed_forward *w, gnl_tensor *x) {
    return w->gate.output_count ? nn_swiglu(b, w, x) : nn_apply(b, &w->down, gnl_gelu(nn_apply(b, &w->up, x)));
}

gnl_tensor *bert_forward(nn_builder *b, const void *weights) {
    const bert *model = weights;
    gnl_tensor *x = nn_embed(b, model->embedding);
    if (model->token_types)
        x = gnl_add(x, nn_look_up(b, model->token_types, b->token_types));
    if (model->positions)
        x = gnl_add(x, nn_look_up(b, model->positions, b->positions));
    x = nn_layer_norm(b, &model->embedding_norm, x);
    for (uint32_t i = 0; i < model->layer_count; i++) {
        const bert_layer *w = &model->layers[i];
        x = nn_layer_norm(b, &w->attention_norm, gnl_add(x, nn_attention(b, &w->attention, x)));
        x = nn_layer_norm(b, &w->feed_forward_norm, gnl_add(x, feed_forward(b, &w->feed_forward, x)));
    }
    return x;
}

// It keeps its type, as it is small and its errors would be the same in every row.
static const nn_matrix *load_table(nn_loader *l, nn_name name, uint32_t width, uint32_t rows, uint32_t skipped) {
    nn_upload upload = nn_expect(l, name, "weight", width, rows + skipped);
    upload.source_row = skipped;
    upload.rows = rows;
    upload.target = nn_reserve(l, upload.format, width, rows);
    nn_queue(l, upload);
    return upload.target;
}

bert *bert_begin(nn_loader *l, model_shape *shape, const char *body, uint32_t layers) {
    const nn_name embedding = IN_EMBEDDINGS("token_embd", "word_embeddings");
    const nn_name types = IN_EMBEDDINGS("token_types", "token_type_embeddings");
    nn_forbid(l, NAME("attention.causal", "is_decoder"));
    l->body = nn_is_gguf(l) ? NULL : body;
    if (!nn_find(l, embedding, "weight"))
        nn_find_body(l, embedding);
    shape->vocabulary = nn_rows_of(l, embedding);
    shape->bidirectional = shape->headless = true;
    bert *model = nn_allocate(l, 1, sizeof *model + layers * sizeof *model->layers);
    if (!model)
        return NULL;
    model->layer_count = layers;
    model->embedding = nn_load_matrix(l, embedding, shape->width, shape->vocabulary);
    if (nn_find(l, types, "weight") || nn_has_setting(l, NAME(NULL, "type_vocab_size"))) {
        shape->token_types = nn_rows_of(l, types);
        model->token_types = load_table(l, types, shape->width, shape->token_types, 0);
    }
    return model;
}

bert *bert_load(nn_loader *l, model_shape *shape, const char *body, uint32_t skipped, nn_attention_desc attention,
                nn_name attention_norm) {
    nn_require(l, NAME(NULL, "hidden_act"), "gelu");
    nn_require(l, NAME(NULL, "position_embedding_type"), "absolute");
    uint32_t width = nn_size(l, NAME("embedding_length", "hidden_size"), NN_REQUIRED);
    uint32_t positions = nn_size(l, NAME("context_length", "max_position_embeddings"), 512);
    float epsilon = (float)nn_real(l, NAME("attention.layer_norm_epsilon", "layer_norm_eps"), 1e-12);
    *shape = (model_shape){.context = MAX(positions, skipped + 1) - skipped, .width = width, .learned_positions = true};
    bert *model = bert_begin(l, shape, body, nn_layer_count(l, NAME("block_count", "num_hidden_layers")));
    if (!model)
        return NULL;
    model->positions =
        load_table(l, IN_EMBEDDINGS("position_embd", "position_embeddings"), width, shape->context, skipped);
    model->embedding_norm = nn_load_layer_norm(l, IN_EMBEDDINGS("token_embd_norm", "LayerNorm"), width, epsilon);
    attention.width = width;
    attention.heads = nn_size(l, NAME("attention.head_count", "num_attention_heads"), NN_REQUIRED);
    attention.key_heads = attention.heads;
    attention.head_size = width / attention.heads;
    for (l->layer = 0; l->layer < model->layer_count; l->layer++) {
        bert_layer *w = &model->layers[l->layer];
        uint32_t hidden = nn_hidden_size(l);
        w->attention = nn_load_attention(l, &attention);
        w->attention_norm = nn_load_layer_norm(l, attention_norm, width, epsilon);
        w->feed_forward.up = nn_load_linear(l, IN_ENCODER("ffn_up", "intermediate.dense"), width, hidden);
        w->feed_forward.down = nn_load_linear(l, IN_ENCODER("ffn_down", "output.dense"), hidden, width);
        w->feed_forward_norm =
            nn_load_layer_norm(l, IN_ENCODER("layer_output_norm", "output.LayerNorm"), width, epsilon);
    }
    return model;
}

static const void *load_skipping(nn_loader *l, model_shape *shape, const char *body, uint32_t skipped) {
    const nn_attention_desc attention = {.query = IN_ENCODER("attn_q", "attention.self.query"),
                                         .key = IN_ENCODER("attn_k", "attention.self.key"),
                                         .value = IN_ENCODER("attn_v", "attention.self.value"),
                                         .output = IN_ENCODER("attn_output", "attention.output.dense")};
    return bert_load(l, shape, body, skipped, attention, IN_ENCODER("attn_output_norm", "attention.output.LayerNorm"));
}

static const void *load(nn_loader *l, model_shape *shape) {
    return load_skipping(l, shape, "bert.", 0);
}

static const void *load_roberta(nn_loader *l, model_shape *shape) {
    double padding = nn_real(l, NAME(NULL, "pad_token_id"), 1);
    return load_skipping(l, shape, "roberta.", (uint32_t)MIN(padding, NN_MAX_SIZE) + 1);
}

// The heads that pre-training used play no part in embeddings.
const architecture bert_architecture = {
    .name = "bert",
    .hugging_face_types = {"bert"},
    .ignored = {"pooler.", "cls.predictions.", "cls.seq_relationship.", "embeddings.position_ids"},
    .embeds = true,
    .load = load,
    .forward = bert_forward};

// In GGUF it is a BERT, since the converter drops the unused positions.
const architecture roberta_architecture = {.name = "bert",
                                           .hugging_face_types = {"roberta", "xlm-roberta", "camembert"},
                                           .ignored = {"pooler.", "lm_head.", "embeddings.position_ids"},
                                           .embeds = true,
                                           .load = load_roberta,
                                           .forward = bert_forward};
