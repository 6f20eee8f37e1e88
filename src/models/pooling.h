#pragma once

#include "gunnel.h"
#include "nn/loader.h"

// The pooling that the model states. Sets `fault` when its embeddings take a step that gunnel does not have.
gnl_pooling pooling_stated(const nn_loader *loader, gnl_error *fault);
// The tokens at which sentence-transformers cuts a text for this model. 0 when it states none.
uint32_t embedding_length_stated(const checkpoint *source, bool cross_encoder);
// Whether its settings say that its embeddings may be shortened.
bool matryoshka_stated(const checkpoint *source);
