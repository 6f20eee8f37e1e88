// GGUF files and Hugging Face folders as one view: metadata plus named byte ranges.
#pragma once

#include "base/text.h"

typedef struct checkpoint checkpoint;

typedef enum checkpoint_kind { CHECKPOINT_GGUF, CHECKPOINT_HUGGING_FACE } checkpoint_kind;

// Its shape, type and byte range have been checked against each other and against the size of its file.
typedef struct checkpoint_tensor {
    const char *name;
    const char *type;  // as ggml spells it: "F32", "F16", "BF16", "Q4_0", "Q4_K", "I64"
    uint64_t shape[4]; // fastest axis first, so a matrix is {columns, rows, 1, 1}
    const char *file;  // as in checkpoint_read
    uint64_t offset, bytes;
} checkpoint_tensor;

// ---- Opening. The host fetches the bytes that the checkpoint asks for, until it asks for no more. ----

// A byte range of a file that lies beside the model's entry file. It may reach past the end of the file.
typedef struct checkpoint_read {
    const char *file;
    uint64_t offset;
    size_t bytes;
    bool of_adapter; // for a model's weights: the file is one of its adapter's
} checkpoint_read;

typedef struct checkpoint_reply {
    bool missing; // there is no such file
    uint64_t file_bytes;
    span data; // the range, cut at the end of the file; borrowed for the call
} checkpoint_reply;

// `entry` names a GGUF file, or is NULL for a Hugging Face folder. Without `weights`, only metadata is read,
// and the checkpoint has no tensors.
checkpoint *checkpoint_begin(const char *entry, bool weights, gnl_error *error);
// The same for a LoRA adapter. A PEFT folder's metadata is its adapter_config.json.
checkpoint *checkpoint_begin_adapter(const char *entry, gnl_error *error);
// Gives a model its complete adapter, to load along with it and to free.
void checkpoint_set_adapter(checkpoint *source, checkpoint *adapter);
// NULL when it has none.
const checkpoint *checkpoint_adapter(const checkpoint *source);
// False once the checkpoint is complete.
bool checkpoint_wants(const checkpoint *source, checkpoint_read *read);
// An error begins with the name of the file at fault. After one, the checkpoint can only be freed.
bool checkpoint_supply(checkpoint *source, const checkpoint_reply *reply, gnl_error *error);
void checkpoint_free(checkpoint *source);

// ---- Tensors ----

checkpoint_kind checkpoint_kind_of(const checkpoint *source);
// Ollama wrote it. Its chat template is then seldom inside.
bool checkpoint_is_from_ollama(const checkpoint *source);
size_t checkpoint_tensor_count(const checkpoint *source);
// In the order of their bytes, file by file.
const checkpoint_tensor *checkpoint_tensor_at(const checkpoint *source, size_t index);
// NULL when absent.
const checkpoint_tensor *checkpoint_find(const checkpoint *source, const char *name);

// ---- Metadata ----
//
// A folder's config.json appears under its own keys, nested objects joined by dots ("rope_scaling.factor"), and
// generation_config.json likewise under "generation.". A sentence-transformers folder adds "pooling.", "modules.",
// "sentence." and "retrieval.", and "2_Dense." and so on, which also start the names of those modules' tensors.
// A model that sees adds its image processor, under "processor.image_processor.". A JSON null is absent, except that a
// null sliding_window is 0.

enum { CHECKPOINT_MAX_MODULES = 8 };

typedef enum meta_kind { META_INTEGER, META_REAL, META_BOOL, META_STRING, META_ARRAY } meta_kind;

typedef struct meta_value {
    meta_kind kind;
    int64_t integer; // META_INTEGER and META_BOOL
    double real;     // META_REAL and META_INTEGER
    span string;
    size_t count;          // META_ARRAY; read its items with meta_item
    const void *items;     // private
    uint32_t item_storage; // private
} meta_value;

// NULL when absent.
const meta_value *checkpoint_meta(const checkpoint *source, const char *key);
// The same for a setting of a folder's image processor, or of an mmproj file.
const meta_value *checkpoint_image_setting(const checkpoint *source, const char *name);
// In constant time. `index` is below `array->count`.
meta_value meta_item(const meta_value *array, size_t index);
// Whether any key begins with `prefix`.
bool checkpoint_has_keys(const checkpoint *source, const char *prefix);
size_t checkpoint_meta_count(const checkpoint *source);
const meta_value *checkpoint_meta_at(const checkpoint *source, size_t index, const char **key);

// A folder's text file, without any byte order mark: "tokenizer.json", "tokenizer_config.json",
// "special_tokens_map.json", "chat_template.jinja" or "chat_template.json". `data` is NULL when absent.
span checkpoint_document(const checkpoint *source, const char *name);
