// Picture encoders with seeded weights, as mmproj files for the models of tiny_llama.h.
#pragma once

#include <stdint.h>

enum { TINY_VIEW_SIDE = 24, TINY_VIEW_ROWS = 36 };

// `projector` is "idefics3" for a Llama, or "gemma3".
void tiny_vision_save(const char *projector, uint32_t text_width, const char *path);
