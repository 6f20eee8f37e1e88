// SigLIP, which sees squares of one size. SmolVLM projects the patches of a token side by side, and Gemma 3 their mean.
#include "base/numbers.h"
#include "vision/layers.h"

#include <math.h>

typedef struct siglip {
    const vit_layer *layers;
    nn_norm final_norm, mean_norm;
    const nn_matrix *projection;
} siglip;

#define IN_BLOCK(gguf, hugging_face) NAME("v.blk.#." gguf, "model.encoder.layers.#." hugging_face)

static void locate(const vision_encoder *e, patch_place at, position_tap *taps) {
    taps[0] = (position_tap){at.row * e->table_side + at.column, 1};
}

static bool load_sizes(nn_loader *l, vision_encoder *e, nn_name merge) {
    nn_require(l, NAME(NULL, "vision_config.hidden_act"), "gelu_pytorch_tanh");
    e->info.side = nn_size(l, VISION_SETTING("image_size", "image_size"), NN_REQUIRED);
    bool fine = vision_load_sizes(l, e, VISION_SETTING("block_count", "num_hidden_layers"),
                                  VISION_SETTING("attention.head_count", "num_attention_heads"), merge);
    e->table_side = e->info.side / e->info.patch_size;
    e->tap_count = 1;
    return fine;
}

static siglip *load_transformer(nn_loader *l, vision_encoder *e) {
    uint32_t side = e->table_side, size = e->info.patch_size;
    if (!side || !e->info.merge || e->info.merge > VISION_MAX_MERGE || side % e->info.merge ||
        (uint64_t)side * side > VISION_MAX_PATCHES)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the picture encoder's image size of %u does not suit its patches; download or convert the model "
                    "again",
                    e->info.side);
    siglip *w = nn_allocate(l, 1, sizeof *w);
    if (!w)
        return NULL;
    e->weights = w;
    vision_load_levels(l, e, 0.5F, 0.5F);
    e->patch_weights[0] =
        vision_load_patch_weights(l, e, NAME("v.patch_embd.weight", "model.embeddings.patch_embedding.weight"),
                                  (const uint64_t[]){size, size, 3, e->width});
    e->patch_bias =
        nn_load_floats(l, nn_expect(l, NAME("v.patch_embd", "model.embeddings.patch_embedding"), "bias", 1, e->width));
    e->positions =
        nn_load_matrix(l, NAME("v.position_embd", "model.embeddings.position_embedding"), e->width, side * side);
    w->layers = vit_load_layers(
        l, e,
        (vit_names){.attention_norm = IN_BLOCK("ln1", "layer_norm1"),
                    .inputs = {IN_BLOCK("attn_q", "self_attn.q_proj"), IN_BLOCK("attn_k", "self_attn.k_proj"),
                               IN_BLOCK("attn_v", "self_attn.v_proj")},
                    .output = IN_BLOCK("attn_out", "self_attn.out_proj"),
                    .feed_forward_norm = IN_BLOCK("ln2", "layer_norm2"),
                    .up = IN_BLOCK("ffn_up", "mlp.fc1"),
                    .down = IN_BLOCK("ffn_down", "mlp.fc2")});
    w->final_norm = nn_load_layer_norm(l, NAME("v.post_ln", "model.post_layernorm"), e->width, e->epsilon);
    return w;
}

// ---- SmolVLM ----

static gnl_tensor *merge_side_by_side(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x) {
    (void)output;
    const siglip *w = e->weights;
    return nn_matmul(b, w->projection, vision_side_by_side(e, nn_layer_norm(b, &w->final_norm, x)));
}

static void load_smolvlm(nn_loader *l, vision_encoder *e) {
    const nn_name projection = NAME("mm.model.fc", "model.modality_projection.proj");
    e->info.family = VISION_SMOLVLM;
    siglip *w = load_sizes(l, e, NAME("vision.projector.scale_factor", "scale_factor")) ? load_transformer(l, e) : NULL;
    if (!w)
        return;
    vision_find_body(l, "modality_projection.proj.weight");
    vision_check_output(l, e, nn_rows_of(l, projection));
    w->projection = nn_load_matrix(l, projection, e->width * vision_patches_per_row(e), e->text_width);
}

static const nn_default smolvlm_defaults[] = {{"vision_config.hidden_size", 1152, false},
                                              {"vision_config.num_hidden_layers", 12, false},
                                              {"vision_config.num_attention_heads", 16, false},
                                              {"vision_config.image_size", 224, false},
                                              {"vision_config.patch_size", 32, false},
                                              {"scale_factor", 2, false},
                                              {0}};

const vision_kind smolvlm_vision = {.projector_type = "idefics3",
                                    .architectures = {"llama"},
                                    .first_tensor = "embeddings.patch_embedding.weight",
                                    .defaults = smolvlm_defaults,
                                    .load = load_smolvlm,
                                    .locate = locate,
                                    .begin_layer = vit_begin_layer,
                                    .end_layer = vit_end_layer,
                                    .merge = merge_side_by_side};

// ---- Gemma 3 ----

static gnl_tensor *merge_mean(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x) {
    (void)output;
    const siglip *w = e->weights;
    gnl_tensor *mean = vision_mean_of_squares(e, nn_layer_norm(b, &w->final_norm, x));
    return nn_matmul(b, w->projection, nn_rms_norm(b, &w->mean_norm, mean));
}

static void load_gemma3(nn_loader *l, vision_encoder *e) {
    const nn_name projection = NAME("mm.input_projection.weight", "model.mm_input_projection_weight");
    e->info.family = VISION_GEMMA3;
    if (!load_sizes(l, e, NAME("vision.projector.scale_factor", "pooling")))
        return;
    // A folder states the tokens instead.
    if (!nn_is_gguf(l))
        e->info.merge = e->table_side / (uint32_t)sqrt(nn_size(l, NAME(NULL, "mm_tokens_per_image"), 256));
    siglip *w = load_transformer(l, e);
    if (!w)
        return;
    vision_find_body(l, "mm_input_projection_weight");
    l->norm_offset = nn_is_gguf(l) ? 0 : 1; // the converter to GGUF has already added it
    w->mean_norm = nn_load_norm(l, NAME("mm.soft_emb_norm", "model.mm_soft_emb_norm"), e->width, e->epsilon);
    const checkpoint_tensor *stored = nn_find(l, projection, "");
    vision_check_output(l, e, stored ? (uint32_t)stored->shape[0] : 0);
    l->transposed = true;
    nn_upload upload = nn_expect(l, projection, "", e->width, e->text_width);
    w->projection = nn_reserve(l, upload.format, e->width, e->text_width);
    nn_queue_into(l, upload, w->projection, 0);
}

static const nn_default gemma3_defaults[] = {{"vision_config.hidden_size", 768, false},
                                             {"vision_config.num_hidden_layers", 12, false},
                                             {"vision_config.num_attention_heads", 12, false},
                                             {"vision_config.image_size", 224, false},
                                             {"vision_config.patch_size", 16, false},
                                             {"pooling", 4, true},
                                             {0}};

const vision_kind gemma3_vision = {.projector_type = "gemma3",
                                   .architectures = {"gemma3"},
                                   .first_tensor = "embeddings.patch_embedding.weight",
                                   .defaults = gemma3_defaults,
                                   .load = load_gemma3,
                                   .locate = locate,
                                   .begin_layer = vit_begin_layer,
                                   .end_layer = vit_end_layer,
                                   .merge = merge_mean};
