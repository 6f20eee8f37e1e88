// A seeded Qwen3.5 model with no tokenizer: a delta net that forgets slowly, and then attention.
#pragma once

enum { HYBRID_VOCABULARY = 64 };

void tiny_hybrid_save(const char *path);
// The weights of that name, such as "blk.0.ssm_beta", are all NaN.
void tiny_hybrid_save_poisoned(const char *path, const char *poisoned);
