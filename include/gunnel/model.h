// Models: loading one, and what it says of itself.
#ifndef GUNNEL_MODEL_H
#define GUNNEL_MODEL_H

#include "device.h"
#include "text.h"

typedef struct gnl_model gnl_model;

typedef struct gnl_model_desc {
    const char *path;     // a GGUF file (any shard of it), or a Hugging Face folder
    const char *quant;    // "q8_0" or "q4_0" quantizes float matrices while loading
    const char *kv_cache; // "q8_0" keeps its sessions' keys and values in 9 bits each; the default is "f16"
    bool no_tokenizer;    // for work on token ids alone: replies have no text, and end only by length
    // Called as weights reach the GPU. Return false to cancel.
    bool (*progress)(void *user, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
    // The GGUF file with a GGUF model's picture encoder. NULL looks beside the model, and "" does without.
    const char *mmproj;
    const char *lora; // an adapter for the model: a PEFT folder, or a GGUF file
} gnl_model_desc;

// Filters apply in this order: repeat penalty, temperature, top-k, top-p, min-p.
typedef struct gnl_sampling {
    float temperature;    // 0 always takes the likeliest token
    uint32_t top_k;       // 0 keeps all
    float top_p;          // 0 or 1 keeps all
    float min_p;          // 0 keeps all
    float repeat_penalty; // over the last 64 tokens; 0 or 1 is none
    uint64_t seed;        // the same seed, prompt and device give the same reply
} gnl_sampling;

// How the states of a text's tokens become one vector.
typedef enum gnl_pooling { GNL_POOLING_UNSTATED, GNL_POOLING_MEAN, GNL_POOLING_FIRST, GNL_POOLING_LAST } gnl_pooling;

typedef struct gnl_model_info {
    const char *architecture;
    uint32_t vocabulary; // logits per token
    uint32_t context;    // the length the model was trained for
    uint64_t parameters;
    uint64_t weight_bytes; // on the GPU
    gnl_sampling sampling; // the model's own defaults, where it states them
    uint32_t width;        // values in an embedding
    gnl_pooling pooling;   // stated only by models that were made for embeddings
    bool vision;           // it takes pictures
    bool transcribes;      // it turns speech into text, and does nothing else: see speech.h
    bool reranks;          // it is a cross-encoder, for gnl_rerank, and gives no embeddings
    bool matryoshka;       // it was trained so that the start of an embedding is one too
    bool writes_text;      // it gives replies and logits
} gnl_model_info;

GNL_API gnl_model *gnl_model_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error);
GNL_API void gnl_model_free(gnl_model *model);
GNL_API const gnl_model_info *gnl_model_describe(const gnl_model *model);
// Owned by the model. NULL with `no_tokenizer`.
GNL_API const gnl_tokenizer *gnl_model_tokenizer(const gnl_model *model);

// gnl_model_load in two steps. The first checks the files and takes the memory, and the second sends the weights and
// calls `progress`. Create an engine between them: a context that does not fit then shows at once, and its shaders
// compile while the weights are on their way. Nothing runs before the second has succeeded. Free the model either way.
GNL_API gnl_model *gnl_model_begin_load(gnl_device *device, const gnl_model_desc *desc, gnl_error *error);
GNL_API bool gnl_model_finish_load(gnl_model *model, gnl_error *error);

// Makes a load's checks from the files' headers, with no GPU. The model can be described, and its tokenizer used, but
// it runs nothing.
GNL_API gnl_model *gnl_model_inspect(const gnl_model_desc *desc, gnl_error *error);

// Gives a model that has none a picture encoder; `mmproj` is as in gnl_model_desc. Fails, and says why, unless the
// model then takes pictures. No other thread may be preparing a reply.
GNL_API bool gnl_model_add_mmproj(gnl_model *model, const char *mmproj, gnl_error *error);

// The tokens that a conversation's prompt takes, with those of its pictures, which are not decoded. Where the model
// lets pictures shrink, they do so to fit `most_tokens`, unless that is 0. An engine's own limit is its context, less
// an eighth of it or the reply's `max_tokens`, whichever is smaller.
GNL_API bool gnl_chat_length(const gnl_model *model, const gnl_chat_desc *chat, uint32_t most_tokens, size_t *length,
                             gnl_error *error);

#endif
