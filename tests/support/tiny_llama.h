// Llama models with seeded weights, as GGUF files, and their logits in plain C. Failures fail the running test.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct llama_desc {
    uint32_t width, heads, key_heads, head_size, hidden, layers, context;
    uint32_t vocabulary; // 0 takes the tokenizer of small_gguf, and its size
    const char *format;  // of the layers' matrices; the embedding and the head are Q8_0 when this is Q4_0
    uint64_t seed;
    const char *poisoned;  // the name of a tensor that holds a NaN
    bool hollow;           // all weights are zeros, in a sparse file, and there is no reference
    uint32_t gemma_window; // makes it a Gemma 3 whose even layers have this window, and there is no reference
    uint32_t short_length; // gives it LongRoPE with this original context
} llama_desc;

extern const llama_desc tiny_llama_desc;

typedef struct tiny_llama {
    llama_desc desc;
    bool has_tokenizer;
    const float *embedding, *final_norm, *head;
    struct tiny_layer {
        const float *attention_norm, *query, *key, *value, *output, *feed_forward_norm, *gate, *up, *down;
    } *layers;
    arena memory;
} tiny_llama;

tiny_llama tiny_llama_save(llama_desc desc, const char *path);
// A row of logits for each token. It lasts as long as the model.
const float *tiny_llama_logits(tiny_llama *model, const int32_t *tokens, size_t count);
void tiny_llama_free(tiny_llama *model);
