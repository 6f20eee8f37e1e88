// GPT-2: learned positions, and pre-norm blocks of attention and a GELU layer, with layer norms and biases throughout.
#include "models/architecture.h"

typedef struct gpt2_layer {
    nn_norm attention_norm, feed_forward_norm;
    nn_attention_weights attention;
    nn_linear up, down;
} gpt2_layer;

typedef struct gpt2 {
    const nn_matrix *embedding, *positions, *head;
    nn_norm final_norm;
    uint32_t layer_count;
    gpt2_layer layers[];
} gpt2;

static gnl_tensor *forward(nn_builder *b, const void *weights) {
    const gpt2 *model = weights;
    gnl_tensor *x = nn_embed(b, model->embedding);
    x = gnl_add(x, nn_look_up(b, model->positions, b->positions));
    for (uint32_t i = 0; i < model->layer_count; i++) {
        const gpt2_layer *w = &model->layers[i];
        x = gnl_add(x, nn_attention(b, &w->attention, nn_layer_norm(b, &w->attention_norm, x)));
        if (i + 1 == model->layer_count)
            x = nn_keep_wanted(b, x);
        gnl_tensor *hidden = gnl_gelu_tanh(nn_apply(b, &w->up, nn_layer_norm(b, &w->feed_forward_norm, x)));
        x = gnl_add(x, nn_apply(b, &w->down, hidden));
    }
    return nn_output(b, model->head, nn_layer_norm(b, &model->final_norm, x));
}

#define IN_BLOCK(gguf, hugging_face) NAME("blk.#." gguf, "model.h.#." hugging_face)

static gpt2_layer load_layer(nn_loader *l, uint32_t width, float epsilon) {
    uint32_t heads = nn_size(l, NAME("attention.head_count", "n_head"), NN_REQUIRED);
    uint32_t hidden = nn_size(l, NAME("feed_forward_length", "n_inner"), 4 * (int64_t)width);
    nn_attention_desc attention = {.query = IN_BLOCK("attn_qkv", "attn.c_attn"),
                                   .fused = true,
                                   .output = IN_BLOCK("attn_output", "attn.c_proj"),
                                   .width = width,
                                   .heads = heads,
                                   .key_heads = heads,
                                   .head_size = width / heads};
    if (!nn_flag(l, NAME(NULL, "scale_attn_weights"), true))
        attention.scale = 1;
    gpt2_layer w;
    w.attention_norm = nn_load_layer_norm(l, IN_BLOCK("attn_norm", "ln_1"), width, epsilon);
    w.attention = nn_load_attention(l, &attention);
    w.feed_forward_norm = nn_load_layer_norm(l, IN_BLOCK("ffn_norm", "ln_2"), width, epsilon);
    w.up = nn_load_linear(l, IN_BLOCK("ffn_up", "mlp.c_fc"), width, hidden);
    w.down = nn_load_linear(l, IN_BLOCK("ffn_down", "mlp.c_proj"), hidden, width);
    return w;
}

static const void *load(nn_loader *l, model_shape *shape) {
    const nn_name embedding = NAME("token_embd", "model.wte");
    nn_require(l, NAME(NULL, "activation_function"), "gelu_new, gelu_pytorch_tanh");
    nn_forbid(l, NAME(NULL, "scale_attn_by_inverse_layer_idx"));
    nn_find_body(l, embedding);
    uint32_t layers = nn_layer_count(l, NAME("block_count", "n_layer"));
    float epsilon = (float)nn_real(l, NAME("attention.layer_norm_epsilon", "layer_norm_epsilon"), 1e-5);
    *shape = (model_shape){.vocabulary = nn_rows_of(l, embedding), .learned_positions = true};
    shape->width = nn_size(l, NAME("embedding_length", "n_embd"), NN_REQUIRED);
    shape->context = nn_size(l, NAME("context_length", "n_positions"), 1024);
    gpt2 *model = nn_allocate(l, 1, sizeof *model + layers * sizeof *model->layers);
    if (!model)
        return NULL;
    model->layer_count = layers;
    model->embedding = nn_load_matrix(l, embedding, shape->width, shape->vocabulary);
    model->positions = nn_load_matrix(l, NAME("position_embd", "model.wpe"), shape->width, shape->context);
    model->final_norm = nn_load_layer_norm(l, NAME("output_norm", "model.ln_f"), shape->width, epsilon);
    model->head = nn_load_head(l, model->embedding, shape);
    l->transposed = !nn_is_gguf(l);
    for (l->layer = 0; l->layer < layers; l->layer++)
        model->layers[l->layer] = load_layer(l, shape->width, epsilon);
    return model;
}

// Old checkpoints saved the causal mask.
const architecture gpt2_architecture = {.name = "gpt2",
                                        .hugging_face_types = {"gpt2"},
                                        .ignored = {".attn.bias", ".attn.masked_bias"},
                                        .embeds = true,
                                        .load = load,
                                        .forward = forward};
