// Strided 4-D tensors, and the list of operations that makes them. Operations run in the order they were added.
//
// The first failure sticks to the graph. Functions that build on it then return NULL and accept NULL, so a model
// is written with no checks and its graph is checked once.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "gpu/gpu.h"
#include "gunnel_tensor.h"
#include "quant/quant.h"

enum { TENSOR_MAX_SOURCES = 7 };

typedef enum tensor_type {
    TENSOR_F32 = GNL_F32,
    TENSOR_F16 = GNL_F16,
    TENSOR_BF16 = GNL_BF16,
    TENSOR_I32 = GNL_I32,
    TENSOR_WEIGHTS = GNL_QUANTIZED, // a matrix in the planes of a quant_format
    TENSOR_U32,
    TENSOR_Q8, // activations as signed bytes; see ops/quantize.wgsl
} tensor_type;

// Kernels see a tensor as a matrix: axis 0 is its columns, and the other axes together are its rows.
struct gnl_tensor {
    gnl_graph *graph;
    tensor_type type;
    const quant_format *format; // TENSOR_WEIGHTS
    uint32_t shape[4];
    bool batched; // a row per token, of which a replay may compute only the first few
    bool squares; // of a TENSOR_Q8: after its last row comes an f32 for each block; see ops/norm_input.wgsl

    struct gnl_tensor *root;    // the owner of the memory: itself, unless this is a view
    uint64_t offset, stride[4]; // in its own elements, from the start of the root
    gpu_range memory;           // of a root: given for an external one, otherwise chosen by the planner
    bool external;

    const struct op *op; // NULL for views and for memory that is only declared
    struct gnl_tensor *sources[TENSOR_MAX_SOURCES];
    struct gnl_tensor *target; // what a storing op writes to, in place of a result
    const void *parameters;
    uint32_t order; // among the graph's nodes; UINT32_MAX without an op
    uint32_t id;    // among the graph's roots
};

struct gnl_graph {
    gpu_caps caps;
    bool halves_overflow;       // F16 stores give infinity past 65,504, and do not saturate
    bool rounds_to_halves;      // what meets an F16 operand may be rounded to as many bits, for tensor cores
    bool shares_shaders;        // see kernel_pass
    struct buffer_store *store; // if set, it lends the plan its temporary memory
    arena memory;
    gnl_tensor **nodes;
    size_t node_count, node_capacity;
    uint32_t root_count;
    gnl_error error;
};

#define GRAPH_FAIL(graph, code, ...)                                                                                   \
    (error_set((graph)->error.status == GNL_OK ? &(graph)->error : NULL, code, __VA_ARGS__), NULL)

void graph_free(gnl_graph *graph);

typedef gnl_shape tensor_shape;

#define SHAPE GNL_SHAPE

// Memory that lives only while the plan runs.
gnl_tensor *graph_scratch(gnl_graph *graph, tensor_type type, tensor_shape shape);
// Memory that the caller owns: inputs, outputs and caches.
gnl_tensor *graph_external(gnl_graph *graph, tensor_type type, tensor_shape shape, gpu_range memory);
// Sets `batched`, unless the tensor is NULL, and returns it.
gnl_tensor *tensor_as_batch(gnl_tensor *tensor);
gnl_tensor *graph_weights(gnl_graph *graph, const quant_format *format, tensor_shape shape, gpu_range memory);

typedef struct node_desc {
    const struct op *op;
    tensor_type type;
    tensor_shape shape;
    bool batched;
    gnl_tensor *sources[TENSOR_MAX_SOURCES];
    gnl_tensor *target;
    const void *parameters; // copied
    size_t parameter_bytes;
} node_desc;

gnl_tensor *graph_node(gnl_graph *graph, const node_desc *desc);

// A view of the whole tensor, for its maker to alter.
gnl_tensor *graph_view(const gnl_tensor *of);

static inline tensor_shape tensor_shape_of(const gnl_tensor *tensor) {
    return SHAPE(tensor->shape[0], tensor->shape[1], tensor->shape[2], tensor->shape[3]);
}

static inline uint32_t tensor_rows(const gnl_tensor *tensor) {
    return tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
}

static inline uint32_t tensor_elements(const gnl_tensor *tensor) {
    return tensor->shape[0] * tensor_rows(tensor);
}

// False for the types that are stored in blocks, which have no views.
static inline bool tensor_has_elements(const gnl_tensor *tensor) {
    return tensor->type != TENSOR_Q8 && tensor->type != TENSOR_WEIGHTS;
}

static inline uint32_t tensor_type_bytes(tensor_type type) {
    return type == TENSOR_F16 || type == TENSOR_BF16 ? 2 : 4;
}

// "F32 [3, 4]", for messages. It lasts until the end of the statement.
#define TENSOR_TEXT(tensor) (tensor_describe(tensor).text)
struct tensor_description {
    char text[64];
} tensor_describe(const gnl_tensor *tensor);

bool tensor_same_shape(const gnl_tensor *a, const gnl_tensor *b);
// From the tensor's first byte to its last.
uint64_t tensor_span_bytes(const gnl_tensor *tensor);
// Where its first byte lies in the root.
uint64_t tensor_offset_bytes(const gnl_tensor *tensor);
// The bytes of a TENSOR_Q8 row.
uint64_t tensor_q8_row_bytes(uint32_t columns);
// True when, from `axis` up, a step along an axis covers the whole of the one before. From 0: when it has no gaps.
bool tensor_is_even(const gnl_tensor *tensor, int axis);
// True when each element of one is that element of the other.
bool tensors_coincide(const gnl_tensor *a, const gnl_tensor *b);
// True when the two may share bytes.
bool tensors_overlap(const gnl_tensor *a, const gnl_tensor *b);
