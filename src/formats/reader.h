// The inside of a checkpoint, shared by the readers of each format.
#pragma once

#include "base/arena.h"
#include "formats/checkpoint.h"

enum {
    MAX_HEADER_MIB = 128,  // for one file's header or text, and for all headers of a model together
    MAX_TABLE_MIB = 32,    // for a table of tensors in JSON, which takes many times its size once parsed
    MAX_ENTRIES = 1 << 18, // tensors, and also metadata keys
    DOCUMENT_COUNT = 5,
};

// `meta_value.item_storage` is a GGUF value type, or this for an array of meta_value.
enum { STORED_AS_VALUES = 255 };

#define DOWNLOAD_AGAIN "; download it again"

typedef struct meta_entry {
    const char *key;
    meta_value value;
} meta_entry;

typedef struct name_slot {
    const char *name;
    size_t index;
} name_slot;

// How far the current GGUF file has been parsed.
typedef struct gguf_progress {
    size_t position; // zero before the fixed header
    uint64_t keys_left, tensors_left;
    size_t first_key, first_tensor;
} gguf_progress;

typedef struct gguf_shards {
    uint32_t expected;    // the number, from 1, of the shard being read; zero while reading the entry file
    int64_t tensor_total; // as the first shard states it
} gguf_shards;

typedef struct folder_progress {
    size_t step;
    struct json_t *index; // model.safetensors.index.json
    const char **shards;
    size_t shard_count, next_shard;
    uint32_t dense_modules; // a bit for each of those in modules.json that are still to be read
    char module[16];        // the folder of the current one
} folder_progress;

struct checkpoint {
    checkpoint_kind kind;
    bool weights, complete, failed, from_ollama;
    arena memory;
    checkpoint *adapter;

    checkpoint_tensor *tensors;
    size_t tensor_count, tensor_capacity;
    meta_entry *meta;
    size_t meta_count, meta_capacity;
    name_slot *tensors_by_name, *meta_by_name; // sorted once complete
    span documents[DOCUMENT_COUNT];

    // The file being read.
    checkpoint_read wanted;
    bool missing;
    uint64_t file_bytes;
    text head;             // all that has arrived, from the start of the file
    uint64_t header_bytes; // of the files before it

    gguf_progress gguf;
    gguf_shards shards;
    folder_progress folder;
};

// Each reader is called when bytes have arrived. It asks for more bytes, asks for another file, or finishes.
// Its errors are given the name of the current file afterwards.
bool gguf_advance(checkpoint *source, gnl_error *error);
bool folder_advance(checkpoint *source, gnl_error *error);
void folder_begin(checkpoint *source);
void folder_begin_adapter(checkpoint *source);
void folder_free(checkpoint *source);
// `*done` is set once the file's tensors have been added.
bool safetensors_advance(checkpoint *source, bool *done, gnl_error *error);

// `file` must outlive the checkpoint.
void reader_open(checkpoint *source, const char *file);
// Asks for what `head` lacks of the file's first `bytes` bytes.
bool reader_extend(checkpoint *source, uint64_t bytes, gnl_error *error);
// Counts a parsed header against the limit for the whole model.
bool reader_count_header(checkpoint *source, uint64_t bytes, gnl_error *error);
bool reader_finish(checkpoint *source, gnl_error *error);

// Both copy the name.
bool reader_add_meta(checkpoint *source, span key, const meta_value *value, gnl_error *error);
bool reader_add_tensor(checkpoint *source, span name, const checkpoint_tensor *tensor, gnl_error *error);
// Moves the offsets of the tensors from `first` on by `data_start`, and checks that each has its own part of the file.
bool reader_place_tensors(checkpoint *source, size_t first, uint64_t data_start, gnl_error *error);

// Fails when the file is a well-known thing that is no part of a model, such as a web page.
bool reader_refuse_foreign(const checkpoint *source, gnl_error *error);

static inline uint64_t little_endian(const void *bytes, size_t count) {
    uint64_t value = 0;
    while (count--)
        value = value << 8 | ((const uint8_t *)bytes)[count];
    return value;
}
