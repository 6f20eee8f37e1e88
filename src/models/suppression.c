#include "models/suppression.h"

#include <stdlib.h>

static const meta_value *stated_tokens(const nn_loader *loader) {
    const char *key = nn_is_gguf(loader) ? "tokenizer.ggml.suppress_tokens" : "generation.suppress_tokens";
    const meta_value *tokens = checkpoint_meta(loader->source, key);
    return tokens && tokens->kind == META_ARRAY && tokens->count ? tokens : NULL;
}

const nn_matrix *suppression_declare(nn_loader *loader, uint32_t vocabulary) {
    return stated_tokens(loader) ? nn_reserve(loader, &quant_f32, 1, vocabulary) : NULL;
}

bool suppression_write(const nn_loader *loader, const nn_matrix *mask, gnl_device *device, gnl_error *error) {
    const meta_value *tokens = stated_tokens(loader);
    if (!mask || !tokens)
        return true;
    float *biases = calloc(1, (size_t)mask->parts[0].bytes);
    if (!biases)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < tokens->count; i++) {
        meta_value token = meta_item(tokens, i);
        if (token.kind == META_INTEGER && token.integer >= 0 && token.integer < mask->rows)
            biases[token.integer] = -1e30F; // WGSL leaves sums with infinity open
    }
    bool written = gpu_write(device, mask->parts[0], biases, error);
    free(biases);
    return written;
}
