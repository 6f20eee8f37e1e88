// What a model architecture provides. To add one, write its file and list it in model.c.
#pragma once

#include "nn/decoder.h"

typedef struct architecture {
    const char *name;                  // GGUF's general.architecture
    const char *hugging_face_types[4]; // config.json's model_type
    const nn_default *defaults;        // may be NULL
    const char *ignored[12];           // parts of the names of tensors that play no part in text
    bool embeds;                       // its blocks can all take texts that lie end to end: see nn_builder
    bool transcribes;                  // it has no `forward`, and src/speech runs it
    bool folders_only;                 // GGUF has no such architecture
    // Declares the weights, and returns them in the loader's memory.
    const void *(*load)(nn_loader *loader, model_shape *shape);
    // Returns the logits.
    gnl_tensor *(*forward)(nn_builder *b, const void *weights);
} architecture;
