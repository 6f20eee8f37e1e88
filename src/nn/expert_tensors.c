#include "nn/expert_tensors.h"

#include <stdio.h>

static const char *const role_words[EXPERT_ROLES] = {"gate", "up", "down"};

// One role's tensor with all experts.
typedef struct stack {
    char gguf[64], hugging_face[64];
    uint32_t columns, rows; // of an expert
    uint32_t stored_rows;   // twice as many when gate and up are fused
    uint32_t run, skipped;  // they then take turns, so many rows at a time
} stack;

static stack find_stack(const nn_loader *l, const nn_experts_desc *d, expert_role role, const char *gguf_suffix,
                        const char *hugging_face_suffix) {
    bool down = role == EXPERT_DOWN, fused = !down && !nn_find(l, NAME("blk.#.ffn_gate_exps", NULL), "weight");
    stack s = {.columns = down ? d->hidden : d->width, .rows = down ? d->width : d->hidden};
    const char *word = fused ? "gate_up" : role_words[role];
    snprintf(s.gguf, sizeof s.gguf, "blk.#.ffn_%s_exps.%s", word, gguf_suffix);
    snprintf(s.hugging_face, sizeof s.hugging_face, "model.layers.#.%s.%s_proj%s", d->module, word,
             hugging_face_suffix);
    s.stored_rows = fused ? 2 * s.rows : s.rows;
    if (fused)
        s.run = d->interleaved ? 1 : s.rows;
    s.skipped = role == EXPERT_UP ? s.run : 0;
    return s;
}

static nn_upload select_rows(nn_upload upload, const stack *s, uint32_t first) {
    upload.run = s->run;
    upload.source_row = first * s->stored_rows + s->skipped;
    return upload;
}

// A folder pairs neighbouring values in a byte, and GGUF those that lie 16 apart.
static void place_nibbles(const uint8_t *stored, uint8_t *block) {
    for (unsigned i = 0; i < 16; i++)
        block[1 + i] = (uint8_t)((stored[i / 2] >> (i % 2 * 4) & 15) | (stored[8 + i / 2] >> (i % 2 * 4) & 15) << 4);
}

static void place_scale(const uint8_t *stored, uint8_t *block) {
    block[0] = stored[0];
}

static const nn_block_field mxfp4_nibbles = {{.block_values = 32, .block_bytes = 16}, 0, place_nibbles};
static const nn_block_field mxfp4_scales = {{.block_values = 32, .block_bytes = 1}, 1, place_scale};

static nn_upload expect_field(nn_loader *l, const nn_experts_desc *d, const stack *s, const nn_block_field *field,
                              uint32_t first, uint32_t count) {
    const checkpoint_tensor *tensor = nn_find(l, NAME(NULL, s->hugging_face), "");
    const uint64_t shape[5] = {16, s->columns / 32, s->stored_rows, d->count, 1};
    if (!tensor || strcmp(tensor->type, "U8") != 0 || s->columns % 32 ||
        memcmp(tensor->shape, field == &mxfp4_nibbles ? shape : shape + 1, sizeof tensor->shape) != 0)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "layer %u's MXFP4 experts are incomplete, or do not fit the model's settings; download or convert "
                    "the model again",
                    l->layer);
    nn_upload upload = {
        .source = tensor, .format = &field->stored, .field = field, .columns = s->columns, .rows = count * s->rows};
    return select_rows(upload, s, first);
}

static nn_upload expect_transposed(nn_loader *l, const nn_experts_desc *d, const stack *s, uint32_t expert) {
    const uint64_t shape[4] = {s->stored_rows, s->columns, d->count, 1};
    nn_upload upload = nn_expect_shaped(l, NAME(NULL, s->hugging_face), "", s->columns, s->rows, shape);
    upload.transposed = true;
    upload.slab = expert;
    return select_rows(upload, s, 0);
}

// As in the released folders of Qwen3-VL's mixtures. Only the shape tells.
static bool is_transposed(const nn_loader *l, const stack *s) {
    const checkpoint_tensor *tensor = nn_find(l, NAME(NULL, s->hugging_face), "");
    return tensor && tensor->shape[0] != s->columns && tensor->shape[1] == s->columns;
}

expert_tensors expect_experts(nn_loader *l, const nn_experts_desc *d, expert_role role, uint32_t first,
                              uint32_t count) {
    stack s = find_stack(l, d, role, "weight", "_blocks");
    if (nn_find(l, NAME(NULL, s.hugging_face), "")) {
        stack scales = find_stack(l, d, role, "weight", "_scales");
        return (expert_tensors){quant_find("MXFP4"), expect_field(l, d, &s, &mxfp4_nibbles, first, count),
                                expect_field(l, d, &scales, &mxfp4_scales, first, count)};
    }
    s = find_stack(l, d, role, "weight", "");
    char alone[64];
    snprintf(alone, sizeof alone, "model.layers.#.%s.%u.%s_proj", d->module, first, role_words[role]);
    const uint64_t shape[4] = {s.columns, s.stored_rows, d->count, 1};
    nn_upload upload;
    if (nn_find(l, NAME(NULL, alone), "weight"))
        upload = nn_expect(l, NAME(NULL, alone), "weight", s.columns, s.rows);
    else if (d->interleaved || is_transposed(l, &s))
        upload = expect_transposed(l, d, &s, first);
    else
        upload = select_rows(nn_expect_shaped(l, NAME(s.gguf, s.hugging_face), "", s.columns, count * s.rows, shape),
                             &s, first);
    return (expert_tensors){.gpu_format = nn_gpu_format(l, &upload), .values = upload};
}

nn_upload expect_expert_biases(nn_loader *l, const nn_experts_desc *d, expert_role role, uint32_t first,
                               uint32_t count) {
    stack s = find_stack(l, d, role, "bias", "_bias");
    const uint64_t shape[4] = {s.stored_rows, d->count, 1, 1};
    return select_rows(nn_expect_shaped(l, NAME(s.gguf, s.hugging_face), "", 1, count * s.rows, shape), &s, first);
}
