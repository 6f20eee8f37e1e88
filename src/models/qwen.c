// Qwen2 and 2.5: Llama with biases on queries, keys and values. Qwen3 has an RMS norm on each of their heads instead,
// and Qwen3-VL M-RoPE too.
#include "models/llama.h"

// No released model turns windows on, and GGUF has no settings for them.
static uint32_t window_of_layer(nn_loader *l) {
    if (!nn_flag(l, NAME(NULL, "use_sliding_window"), false))
        return 0;
    bool slides = nn_layer_slides(l, l->layer >= nn_real(l, NAME(NULL, "max_window_layers"), 28));
    return slides ? nn_size(l, NAME(NULL, "sliding_window"), 0) : 0;
}

typedef enum generation { QWEN2, QWEN3, QWEN3_VL } generation;

static const void *load(nn_loader *l, model_shape *shape, generation kind) {
    llama *model = llama_begin(l, shape);
    if (!model)
        return NULL;
    nn_attention_desc attention = kind == QWEN3_VL ? nn_grid_attention_settings(l, &model->decoder, 20, 20)
                                                   : nn_attention_settings(l, &model->decoder);
    shape->deep_layers = model->decoder.layer_count - 1;
    if (kind != QWEN2)
        nn_add_head_norms(&attention);
    for (l->layer = 0; l->layer < model->decoder.layer_count; l->layer++) {
        attention.window = window_of_layer(l);
        llama_load_layer(l, model, &attention, nn_load_feed_forward);
    }
    return model;
}

static const void *load_qwen2(nn_loader *l, model_shape *shape) {
    return load(l, shape, QWEN2);
}

static const void *load_qwen3(nn_loader *l, model_shape *shape) {
    const void *model = load(l, shape, QWEN3);
    shape->matryoshka = true; // Qwen3-Embedding is
    return model;
}

static const void *load_qwen3vl(nn_loader *l, model_shape *shape) {
    return load(l, shape, QWEN3_VL);
}

// No released Qwen has this base, so a GGUF file must state its own.
static const nn_default qwen2_defaults[] = {{"rope_theta", 10000, false},
                                            {"rms_norm_eps", 1e-6, true},
                                            {"max_position_embeddings", 32768, true},
                                            {"sliding_window", 4096, false},
                                            {0}};
static const nn_default qwen3_defaults[] = {
    {"rope_theta", 10000, false},    {"rms_norm_eps", 1e-6, true}, {"max_position_embeddings", 32768, true},
    {"sliding_window", 4096, false}, {"head_dim", 128, false},     {0}};

const architecture qwen2_architecture = {.name = "qwen2",
                                         .hugging_face_types = {"qwen2"},
                                         .defaults = qwen2_defaults,
                                         .embeds = true,
                                         .load = load_qwen2,
                                         .forward = llama_forward};

const architecture qwen3_architecture = {.name = "qwen3",
                                         .hugging_face_types = {"qwen3"},
                                         .defaults = qwen3_defaults,
                                         .embeds = true,
                                         .load = load_qwen3,
                                         .forward = llama_forward};

static const nn_default qwen3vl_defaults[] = {{"rope_theta", 500000, false},
                                              {"rms_norm_eps", 1e-6, true},
                                              {"max_position_embeddings", 128000, true},
                                              {"head_dim", 128, false},
                                              {0}};

const architecture qwen3vl_architecture = {.name = "qwen3vl",
                                           .hugging_face_types = {"qwen3_vl", "qwen3_vl_text"},
                                           .defaults = qwen3vl_defaults,
                                           .ignored = {"visual."},
                                           .load = load_qwen3vl,
                                           .forward = llama_forward};
