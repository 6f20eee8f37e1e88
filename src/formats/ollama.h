// Ollama converts some models itself, with its own names for keys and tensors, and leaves other settings to its code.
#pragma once

#include "formats/checkpoint.h"

// Call it once a GGUF model's entries are all read. Gives Ollama's Gemma 3 the usual form.
bool ollama_translate(checkpoint *source, gnl_error *error);
// Refuses one of Ollama's files that would load, but give wrong answers.
bool ollama_check(const checkpoint *source, gnl_error *error);
// If the file is Ollama's, gives a refusal of it the remedy that helps. Always false.
bool ollama_explain(const checkpoint *source, gnl_error *error);
