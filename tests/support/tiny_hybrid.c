#include "support/tiny_hybrid.h"

#include "base/numbers.h"
#include "support/gguf_writer.h"
#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 32, HEADS = 2, CHANNELS = (2 + HEADS) * WIDTH };

static void add(gguf_writer *file, const char *name, uint32_t columns, uint32_t rows, float middle, float spread) {
    float values[CHANNELS * WIDTH];
    uint64_t seed = file->tensor_count;
    for (size_t i = 0; i < (size_t)columns * rows; i++)
        values[i] = middle + spread * random_signed(&seed);
    gguf_add_tensor(file, name, "F32", SHAPE(columns, rows), values);
}

void tiny_hybrid_save(const char *path) {
    tiny_hybrid_save_poisoned(path, "");
}

void tiny_hybrid_save_poisoned(const char *path, const char *poisoned) {
    static const struct {
        const char *name;
        uint32_t columns, rows;
    } tensors[] = {{"token_embd", WIDTH, HYBRID_VOCABULARY},
                   {"output_norm", WIDTH, 1},
                   {"blk.0.attn_qkv", WIDTH, CHANNELS},
                   {"blk.0.attn_gate", WIDTH, HEADS * WIDTH},
                   {"blk.0.ssm_alpha", WIDTH, HEADS},
                   {"blk.0.ssm_beta", WIDTH, HEADS},
                   {"blk.0.ssm_conv1d", 4, CHANNELS},
                   {"blk.0.ssm_norm", WIDTH, 1},
                   {"blk.0.ssm_out", HEADS * WIDTH, WIDTH},
                   {"blk.1.attn_q", WIDTH, 2 * WIDTH},
                   {"blk.1.attn_k", WIDTH, WIDTH},
                   {"blk.1.attn_v", WIDTH, WIDTH},
                   {"blk.1.attn_q_norm", WIDTH, 1},
                   {"blk.1.attn_k_norm", WIDTH, 1},
                   {"blk.1.attn_output", WIDTH, WIDTH},
                   {"blk.0.attn_norm", WIDTH, 1},
                   {"blk.1.attn_norm", WIDTH, 1},
                   {"blk.0.post_attention_norm", WIDTH, 1},
                   {"blk.1.post_attention_norm", WIDTH, 1},
                   {"blk.0.ffn_gate", WIDTH, WIDTH},
                   {"blk.1.ffn_gate", WIDTH, WIDTH},
                   {"blk.0.ffn_up", WIDTH, WIDTH},
                   {"blk.1.ffn_up", WIDTH, WIDTH},
                   {"blk.0.ffn_down", WIDTH, WIDTH},
                   {"blk.1.ffn_down", WIDTH, WIDTH}};
    static const struct {
        const char *key;
        uint32_t value;
    } settings[] = {{"block_count", 2},          {"rope.freq_base", 10000},
                    {"embedding_length", WIDTH}, {"feed_forward_length", WIDTH},
                    {"attention.head_count", 1}, {"ssm.group_count", 1},
                    {"ssm.state_size", WIDTH},   {"ssm.time_step_rank", HEADS},
                    {"ssm.conv_kernel", 4},      {"ssm.inner_size", HEADS * WIDTH}};
    gguf_writer file = {0};
    char name[64];
    gguf_add_string(&file, "general.architecture", "qwen35");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        snprintf(name, sizeof name, "qwen35.%s", settings[i].key);
        gguf_add_u32(&file, name, settings[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        snprintf(name, sizeof name, "%s.weight", tensors[i].name);
        add(&file, name, tensors[i].columns, tensors[i].rows, tensors[i].rows == 1 ? 1 : 0,
            strcmp(tensors[i].name, poisoned) == 0 ? NAN : 0.3F);
    }
    add(&file, "blk.0.ssm_dt.bias", HEADS, 1, 0, 1);
    add(&file, "blk.0.ssm_a", HEADS, 1, -0.02F, 0.01F);
    gguf_save(&file, path);
    gguf_writer_free(&file);
}
