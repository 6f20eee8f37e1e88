// BERT: post-norm blocks in which each token sees its whole text, with learned positions.
#include "models/architecture.h"

typedef struct bert_layer {
    nn_attention_weights attention;
    nn_norm attention_norm, feed_forward_norm;
    nn_linear up, down;
} bert_layer;

typedef struct bert {
    const nn_matrix *embedding, *positions, *segment;
    nn_norm embedding_norm;
    uint32_t layer_count;
    bert_layer layers[];
} bert;

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const bert *model = weights;
    gnl_tensor *x = gnl_add(nn_embed(b, model->embedding), nn_vector(b, model->segment));
    x = nn_layer_norm(b, &model->embedding_norm, gnl_add(x, nn_look_up(b, model->positions, b->positions)));
    for (uint32_t i = 0; i < model->layer_count; i++) {
        const bert_layer *w = &model->layers[i];
        x = nn_layer_norm(b, &w->attention_norm, gnl_add(x, nn_attention(b, &w->attention, x)));
        x = nn_layer_norm(b, &w->feed_forward_norm,
                          gnl_add(x, nn_apply(b, &w->down, gnl_gelu(nn_apply(b, &w->up, x)))));
    }
    return x;
}

#define IN_ENCODER(gguf, hugging_face) NAME("blk.#." gguf, "model.encoder.layer.#." hugging_face)
#define IN_EMBEDDINGS(gguf, hugging_face) NAME(gguf, "model.embeddings." hugging_face)

static bert_layer load_layer(nn_loader *l, uint32_t width, float epsilon) {
    uint32_t heads = nn_size(l, NAME("attention.head_count", "num_attention_heads"), NN_REQUIRED);
    uint32_t hidden = nn_hidden_size(l);
    bert_layer w;
    w.attention =
        nn_load_attention(l, &(nn_attention_desc){.query = IN_ENCODER("attn_q", "attention.self.query"),
                                                  .key = IN_ENCODER("attn_k", "attention.self.key"),
                                                  .value = IN_ENCODER("attn_v", "attention.self.value"),
                                                  .output = IN_ENCODER("attn_output", "attention.output.dense"),
                                                  .width = width,
                                                  .heads = heads,
                                                  .key_heads = heads,
                                                  .head_size = width / heads});
    w.attention_norm =
        nn_load_layer_norm(l, IN_ENCODER("attn_output_norm", "attention.output.LayerNorm"), width, epsilon);
    w.up = nn_load_linear(l, IN_ENCODER("ffn_up", "intermediate.dense"), width, hidden);
    w.down = nn_load_linear(l, IN_ENCODER("ffn_down", "output.dense"), hidden, width);
    w.feed_forward_norm = nn_load_layer_norm(l, IN_ENCODER("layer_output_norm", "output.LayerNorm"), width, epsilon);
    return w;
}

// A text to embed is one segment, so only the table's first row is loaded, as a vector.
static const nn_matrix *load_segment(nn_loader *l, uint32_t width) {
    const nn_name table = IN_EMBEDDINGS("token_types", "token_type_embeddings");
    nn_upload upload = nn_expect(l, table, "weight", width, nn_rows_of(l, table));
    if (upload.format->integer)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the model's token types are quantized; use a file that has them as floats");
    upload.columns = 1;
    upload.rows = width;
    return nn_load_floats(l, upload);
}

static const void *load(nn_loader *l, model_shape *shape) {
    const nn_name embedding = IN_EMBEDDINGS("token_embd", "word_embeddings");
    nn_require(l, NAME(NULL, "hidden_act"), "gelu");
    nn_require(l, NAME(NULL, "position_embedding_type"), "absolute");
    nn_forbid(l, NAME("attention.causal", "is_decoder"));
    nn_find_body(l, embedding);
    uint32_t layers = nn_layer_count(l, NAME("block_count", "num_hidden_layers"));
    uint32_t width = nn_size(l, NAME("embedding_length", "hidden_size"), NN_REQUIRED);
    float epsilon = (float)nn_real(l, NAME("attention.layer_norm_epsilon", "layer_norm_eps"), 1e-12);
    *shape = (model_shape){.vocabulary = nn_rows_of(l, embedding),
                           .context = nn_size(l, NAME("context_length", "max_position_embeddings"), 512),
                           .width = width,
                           .learned_positions = true,
                           .bidirectional = true,
                           .headless = true};
    bert *model = nn_allocate(l, 1, sizeof *model + layers * sizeof *model->layers);
    if (!model)
        return NULL;
    model->layer_count = layers;
    model->embedding = nn_load_matrix(l, embedding, width, shape->vocabulary);
    model->positions = nn_load_matrix(l, IN_EMBEDDINGS("position_embd", "position_embeddings"), width, shape->context);
    model->segment = load_segment(l, width);
    model->embedding_norm = nn_load_layer_norm(l, IN_EMBEDDINGS("token_embd_norm", "LayerNorm"), width, epsilon);
    for (l->layer = 0; l->layer < layers; l->layer++)
        model->layers[l->layer] = load_layer(l, width, epsilon);
    return model;
}

// The heads that pre-training used play no part in embeddings.
const architecture bert_architecture = {
    .name = "bert",
    .hugging_face_types = {"bert"},
    .ignored = {"pooler.", "cls.predictions.", "cls.seq_relationship.", "embeddings.position_ids"},
    .embeds = true,
    .load = load,
    .forward = forward};
