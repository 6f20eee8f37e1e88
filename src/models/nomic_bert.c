// Nomic BERT: a BERT with RoPE and SwiGLU.
#include "models/bert.h"

#define IN_NOMIC(gguf, hugging_face) NAME("blk.#." gguf, "model.encoder.layers.#." hugging_face)

// The released folders have their makers' names for settings, and transformers has others.
static nn_name either(const nn_loader *l, const char *gguf, const char *own, const char *standard) {
    return NAME(gguf, nn_has_setting(l, NAME(NULL, standard)) ? standard : own);
}

static void refuse_variants(nn_loader *l) {
    nn_require(l, NAME(NULL, "hidden_act"), "silu");
    nn_require(l, NAME(NULL, "activation_function"), "swiglu");
    nn_require(l, NAME(NULL, "rope_parameters.rope_type"), "default, dynamic"); // the same, up to the trained length
    nn_forbid(l, NAME(NULL, "moe_every_n_layers"));
    nn_forbid(l, NAME(NULL, "prenorm"));
    nn_forbid(l, NAME(NULL, "causal"));
    nn_forbid(l, NAME(NULL, "rotary_emb_interleaved"));
    if (nn_real(l, NAME(NULL, "rotary_emb_fraction"), 1) != 1)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the model's rotary_emb_fraction is not 1; use a model that turns whole heads");
}

static const void *load(nn_loader *l, model_shape *shape) {
    refuse_variants(l);
    uint32_t width = nn_size(l, either(l, "embedding_length", "n_embd", "hidden_size"), NN_REQUIRED);
    uint32_t heads = nn_size(l, either(l, "attention.head_count", "n_head", "num_attention_heads"), NN_REQUIRED);
    uint32_t hidden = nn_size(l, either(l, "feed_forward_length", "n_inner", "intermediate_size"), NN_REQUIRED);
    float epsilon =
        (float)nn_real(l, either(l, "attention.layer_norm_epsilon", "layer_norm_epsilon", "layer_norm_eps"), 1e-12);
    double base = nn_real(l, either(l, "rope.freq_base", "rotary_emb_base", "rope_parameters.rope_theta"), 1000);
    *shape = (model_shape){
        .context = nn_size(l, either(l, "context_length", "max_trained_positions", "max_position_embeddings"), 2048),
        .width = width,
        .learned_positions = true, // longer texts would need their RoPE scaled by their length
        .matryoshka = true,
        .query_prompt = "search_query: ",
        .document_prompt = "search_document: "};
    bert *model = bert_begin(l, shape, "nomic_bert.",
                             nn_layer_count(l, either(l, "block_count", "n_layer", "num_hidden_layers")));
    if (!model)
        return NULL;
    model->embedding_norm = nn_load_layer_norm(l, NAME("token_embd_norm", "model.emb_ln"), width, epsilon);
    const nn_attention_desc attention = {.query = IN_NOMIC("attn_qkv", "attn.Wqkv"),
                                         .output = IN_NOMIC("attn_output", "attn.out_proj"),
                                         .fused = true,
                                         .width = width,
                                         .heads = heads,
                                         .key_heads = heads,
                                         .head_size = width / heads,
                                         .rope = nn_plain_rope(l, width / heads, base),
                                         .split_pairs = true};
    for (l->layer = 0; l->layer < model->layer_count; l->layer++) {
        bert_layer *w = &model->layers[l->layer];
        w->attention = nn_load_attention(l, &attention);
        w->attention_norm = nn_load_layer_norm(l, IN_NOMIC("attn_output_norm", "norm1"), width, epsilon);
        w->feed_forward.gate = nn_load_linear(l, IN_NOMIC("ffn_gate", "mlp.fc12"), width, hidden);
        w->feed_forward.up = nn_load_linear(l, IN_NOMIC("ffn_up", "mlp.fc11"), width, hidden);
        w->feed_forward.down = nn_load_linear(l, IN_NOMIC("ffn_down", "mlp.fc2"), hidden, width);
        w->feed_forward_norm = nn_load_layer_norm(l, IN_NOMIC("layer_output_norm", "norm2"), width, epsilon);
    }
    return model;
}

const architecture nomic_bert_architecture = {.name = "nomic-bert",
                                              .hugging_face_types = {"nomic_bert"},
                                              .ignored = {"pooler.", "cls.predictions."},
                                              .embeds = true,
                                              .load = load,
                                              .forward = bert_forward};
