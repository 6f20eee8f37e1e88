// Builds GGUF files in memory, and opens checkpoints from memory. Misuse fails the running test.
#pragma once

#include "formats/gguf_values.h"

// Zero is empty. Keys and tensors may be added in any order.
typedef struct gguf_writer {
    text keys, tensors, data;
    uint64_t key_count, tensor_count;
    uint32_t alignment; // zero is 32; when setting it, also add the key general.alignment
} gguf_writer;

void gguf_add_u32(gguf_writer *writer, const char *key, uint32_t value);
void gguf_add_f32(gguf_writer *writer, const char *key, float value);
void gguf_add_bool(gguf_writer *writer, const char *key, bool value);
void gguf_add_string(gguf_writer *writer, const char *key, const char *value);
// A number of any type; `value` points to the matching C type.
void gguf_add_number(gguf_writer *writer, const char *key, gguf_type type, const void *value);
// `items` holds the matching C type, which for GGUF_STRING is `const char *`.
void gguf_add_array(gguf_writer *writer, const char *key, gguf_type type, const void *items, size_t count);

// `type` is ggml's name. `shape` has the fastest axis first, and ends at a zero or after four axes.
// `bytes` holds the whole tensor, or is NULL for zeros.
void gguf_add_tensor(gguf_writer *writer, const char *name, const char *type, const uint64_t shape[4],
                     const void *bytes);
#define SHAPE(...) ((const uint64_t[4]){__VA_ARGS__})

// The file's bytes. Release them with text_free.
text gguf_image(const gguf_writer *writer);
void gguf_save(const gguf_writer *writer, const char *path);
void gguf_writer_free(gguf_writer *writer);

typedef struct memory_file {
    const char *name;
    span bytes;
} memory_file;

// `entry` and `weights` are as in checkpoint_begin. Release the result with checkpoint_free.
checkpoint *checkpoint_from_files(const char *entry, bool weights, const memory_file *files, size_t count,
                                  gnl_error *error);
// One GGUF file. A tensor's bytes are at `image.data + tensor->offset`.
checkpoint *checkpoint_from_image(span image, gnl_error *error);
