// MPNet: a RoBERTa whose attention also has a bias for each distance, the same in all layers.
#include "models/bert.h"

static const void *load(nn_loader *l, model_shape *shape) {
    enum { SKIPPED_POSITIONS = 2 };
    const nn_attention_desc attention = {.query = IN_ENCODER("attn_q", "attention.attn.q"),
                                         .key = IN_ENCODER("attn_k", "attention.attn.k"),
                                         .value = IN_ENCODER("attn_v", "attention.attn.v"),
                                         .output = IN_ENCODER("attn_output", "attention.attn.o")};
    bert *model = bert_load(l, shape, "mpnet.", SKIPPED_POSITIONS, attention,
                            IN_ENCODER("attn_output_norm", "attention.LayerNorm"));
    if (nn_failed(l))
        return NULL;
    uint32_t heads = model->layers[0].attention.desc.heads;
    const uint64_t stored[4] = {heads, ATTENTION_DISTANCE_BUCKETS, 1, 1};
    const nn_name table = NAME("attn_rel_b", "model.encoder.relative_attention_bias");
    const nn_matrix *biases =
        nn_load_floats(l, nn_expect_shaped(l, table, "weight", 1, heads * ATTENTION_DISTANCE_BUCKETS, stored));
    for (uint32_t i = 0; i < model->layer_count; i++)
        model->layers[i].attention.distance_biases = biases;
    return model;
}

const architecture mpnet_architecture = {.name = "mpnet",
                                         .hugging_face_types = {"mpnet"},
                                         .ignored = {"pooler.", "lm_head.", "embeddings.position_ids"},
                                         .embeds = true,
                                         .folders_only = true,
                                         .load = load,
                                         .forward = bert_forward};
