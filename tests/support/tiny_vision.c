#include "support/tiny_vision.h"

#include "base/numbers.h"
#include "support/gguf_writer.h"
#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 16, PATCH = 2, MERGE = 2, PATCHES = TINY_VIEW_ROWS * MERGE * MERGE };

static void add(gguf_writer *file, const char *stem, const char *suffix, const uint64_t shape[4]) {
    uint64_t seed = file->tensor_count, count = 1;
    for (int axis = 0; axis < 4; axis++)
        count *= MAX(shape[axis], 1);
    float *values = calloc(count, sizeof *values);
    assert_non_null(values);
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * random_signed(&seed) / sqrtf(shape[1] ? (float)shape[0] : 4);
    char name[64];
    snprintf(name, sizeof name, "%s.%s", stem, suffix);
    gguf_add_tensor(file, name, "F32", shape, values);
    free(values);
}

static void add_with_bias(gguf_writer *file, const char *stem, const uint64_t shape[4]) {
    add(file, stem, "weight", shape);
    add(file, stem, "bias", SHAPE(WIDTH));
}

void tiny_vision_save(const char *projector, uint32_t text_width, const char *path) {
    static const char *const norms[] = {"v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"};
    static const char *const linears[] = {"v.blk.0.attn_q",   "v.blk.0.attn_k", "v.blk.0.attn_v",
                                          "v.blk.0.attn_out", "v.blk.0.ffn_up", "v.blk.0.ffn_down"};
    gguf_writer file = {0};
    gguf_add_string(&file, "general.architecture", "clip");
    gguf_add_string(&file, "clip.projector_type", projector);
    gguf_add_u32(&file, "clip.vision.image_size", TINY_VIEW_SIDE);
    gguf_add_u32(&file, "clip.vision.patch_size", PATCH);
    gguf_add_u32(&file, "clip.vision.projector.scale_factor", MERGE);
    gguf_add_u32(&file, "clip.vision.embedding_length", WIDTH);
    gguf_add_u32(&file, "clip.vision.block_count", 1);
    gguf_add_u32(&file, "clip.vision.attention.head_count", 1);
    add_with_bias(&file, "v.patch_embd", SHAPE(PATCH, PATCH, 3, WIDTH));
    add(&file, "v.position_embd", "weight", SHAPE(WIDTH, PATCHES));
    for (size_t i = 0; i < COUNT_OF(norms); i++)
        add_with_bias(&file, norms[i], SHAPE(WIDTH));
    for (size_t i = 0; i < COUNT_OF(linears); i++)
        add_with_bias(&file, linears[i], SHAPE(WIDTH, WIDTH));
    if (strcmp(projector, "gemma3") == 0) {
        add(&file, "mm.soft_emb_norm", "weight", SHAPE(WIDTH));
        add(&file, "mm.input_projection", "weight", SHAPE(text_width, WIDTH));
    } else {
        add(&file, "mm.model.fc", "weight", SHAPE((uint64_t)WIDTH * MERGE * MERGE, text_width));
    }
    gguf_save(&file, path);
    gguf_writer_free(&file);
}
