// What an architecture declares its settings and weights to. Declaring reads no weights and allocates no GPU
// memory. The first failure sticks, so an architecture is written with no checks.
#pragma once

#include "base/arena.h"
#include "formats/checkpoint.h"
#include "gpu/gpu.h"
#include "quant/quant.h"

// A setting's or a tensor's name in each kind of checkpoint; NULL where it has none. `#` stands for the layer.
// GGUF settings go without their architecture prefix, and tensors without ".weight" or ".bias".
// Hugging Face names are those of a text-only model; those of a multimodal or a headless one follow from them.
typedef struct nn_name {
    const char *gguf, *hugging_face;
} nn_name;

#define NAME(gguf, hugging_face) ((nn_name){gguf, hugging_face})
#define IN_LAYER(gguf, hugging_face) NAME("blk.#." gguf, "model.layers.#." hugging_face)

// What transformers assumes for a number that config.json leaves out. A list ends with a NULL key. Shared code assumes
// nothing of RoPE's base, the norms' epsilon or the context, so those are refused unless stated or listed.
typedef struct nn_default {
    const char *key;
    double value;
    bool in_gguf; // it holds for a GGUF file that leaves out the same setting
} nn_default;

// Cut by rows into parts that each fit a binding.
typedef struct nn_matrix {
    const quant_format *format;
    uint32_t columns, rows, part_rows, part_count;
    gpu_range *parts; // filled in once all weights are declared
} nn_matrix;

static inline uint32_t nn_part_rows(const nn_matrix *matrix, uint32_t part) {
    return part + 1 < matrix->part_count ? matrix->part_rows : matrix->rows - part * matrix->part_rows;
}

// Hugging Face pairs column i of a head with column i + rotated / 2. op_rope pairs neighbours, so rows are
// reordered as they load. Zero keeps the order.
typedef struct nn_pairing {
    uint32_t head_size, rotated;
} nn_pairing;

// One field of a format's blocks, which a checkpoint keeps in a tensor of its own. It fills one plane.
typedef struct nn_block_field {
    quant_format stored; // only its sizes
    unsigned plane;
    void (*place)(const uint8_t *stored, uint8_t *block);
} nn_block_field;

typedef enum upload_role { UPLOAD_MODEL, UPLOAD_ADAPTER_DOWN, UPLOAD_ADAPTER_UP } upload_role;

// A checkpoint tensor and where it goes: rows of a matrix, or host memory.
typedef struct nn_upload {
    const checkpoint_tensor *source;
    const quant_format *format;
    uint32_t columns, rows;
    uint32_t source_row; // the first of the tensor's rows to take
    uint32_t run;        // if set, it takes this many rows, skips as many, and so on; 1 or a multiple of 4
    bool transposed;     // the tensor holds them as columns
    uint32_t slab;       // and this is their place along its third axis
    float offset;        // added to each value of a vector
    bool may_be_infinite;
    const nn_matrix *target; // a wider one, of floats, gets zeros after each row
    uint32_t first_row;
    nn_pairing pairing;
    const nn_block_field *field; // NULL when the tensor has whole blocks
    float *host;
    upload_role adapter;
    float scale; // of an UPLOAD_ADAPTER_UP
} nn_upload;

// One layer's share of the KV cache.
typedef struct nn_cache_shape {
    uint32_t heads, head_size, window;
} nn_cache_shape;

typedef struct nn_loader {
    const checkpoint *source;
    const char *architecture;
    gpu_caps caps;
    bool byte_cache;                 // keys and values are kept as TENSOR_Q8, not f16
    const quant_format *quantize_to; // for float matrices; NULL keeps them
    const nn_default *defaults;
    const char *body; // what this folder has for the "model." that starts a tensor's name

    // An architecture sets these, for the declarations that follow.
    uint32_t layer;
    uint32_t first_spare_layer; // if set, a GGUF file's layers from here on go unused
    float norm_offset;          // added to the weights of norms
    bool unrounded_yarn;        // YaRN's ramp keeps its exact ends, unless a setting says otherwise
    bool states_rope_scaling;   // silence would not mean plain RoPE
    bool transposed;            // linear layers are stored input by input

    arena memory;
    nn_upload *uploads;
    gpu_range **ranges; // all GPU memory, with only `bytes` set
    nn_cache_shape *caches;
    size_t upload_count, upload_capacity, range_count, range_capacity, cache_count, cache_capacity;
    uint32_t *states; // the floats in each recurrent layer's state
    size_t state_count, state_capacity;
    struct nn_adapter *adapter; // NULL without one
    uint32_t lowered_values;    // that its layers make of a token, in all
    struct nn_rope *ropes;      // a list
    uint32_t widest;            // the most columns of an activation, logits aside
    gnl_error error;
} nn_loader;

#define LOADER_FAIL(loader, code, ...) error_set(nn_failed(loader) ? NULL : &(loader)->error, code, __VA_ARGS__)

static inline bool nn_failed(const nn_loader *loader) {
    return loader->error.status != GNL_OK;
}

static inline bool nn_is_gguf(const nn_loader *loader) {
    return checkpoint_kind_of(loader->source) == CHECKPOINT_GGUF;
}

void nn_loader_free(nn_loader *loader);
// Zeroed, and kept until the loader is freed.
void *nn_allocate(nn_loader *loader, size_t count, size_t size);

// ---- Settings. One that is a list gives its item for the current layer. ----

enum { NN_REQUIRED = -1, NN_MAX_SIZE = 1 << 24 };

bool nn_has_setting(const nn_loader *loader, nn_name name);
bool nn_is_list(const nn_loader *loader, nn_name name);
// From 1 to NN_MAX_SIZE, or the fallback. 1 after a failure, so that it is safe to divide by.
uint32_t nn_size(nn_loader *loader, nn_name name, int64_t fallback);
// Finite and not negative.
double nn_real(nn_loader *loader, nn_name name, double fallback);
bool nn_flag(nn_loader *loader, nn_name name, bool fallback);
span nn_string(nn_loader *loader, nn_name name, const char *fallback);
// Refuses a string that is present and not among `choices`, which are written "one, other".
void nn_require(nn_loader *loader, nn_name name, const char *choices);
// Refuses a setting that is present and neither 0 nor false.
void nn_forbid(nn_loader *loader, nn_name name);
// A whole list of positive numbers.
void nn_reals(nn_loader *loader, nn_name name, float *values, uint32_t count);

// ---- Weights ----

// Sets `body`, by where the folder keeps this matrix.
void nn_find_body(nn_loader *loader, nn_name name);
// NULL when absent.
const checkpoint_tensor *nn_find(const nn_loader *loader, nn_name name, const char *suffix);
// The rows of a matrix whose height no setting states. 1 when it is absent or absurd, which nn_expect then reports.
uint32_t nn_rows_of(const nn_loader *loader, nn_name name);
// Checks that the tensor exists, with this shape and a known format, and describes it. Pass 1 column for a vector.
nn_upload nn_expect(nn_loader *loader, nn_name name, const char *suffix, uint32_t columns, uint32_t rows);
// The same, for a tensor that holds those values in another shape.
nn_upload nn_expect_shaped(nn_loader *loader, nn_name name, const char *suffix, uint32_t columns, uint32_t rows,
                           const uint64_t expected[4]);
// The format that a matrix from `upload` has on the GPU.
const quant_format *nn_gpu_format(const nn_loader *loader, const nn_upload *upload);
// True when such a matrix needs only one part.
bool nn_fits_binding(const nn_loader *loader, const quant_format *format, uint32_t columns, uint64_t rows);
// Reserves zeroed GPU memory.
const nn_matrix *nn_reserve(nn_loader *loader, const quant_format *format, uint32_t columns, uint32_t rows);
void nn_queue(nn_loader *loader, nn_upload upload);
void nn_queue_into(nn_loader *loader, nn_upload upload, const nn_matrix *target, uint32_t first_row);

const nn_matrix *nn_load_matrix(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows);
// A vector that nn_expect described: as F32, one value to a row.
const nn_matrix *nn_load_floats(nn_loader *loader, nn_upload upload);
