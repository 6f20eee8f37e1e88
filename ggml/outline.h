// All that a plan depends on in a ggml graph, as plain bytes that can be compared with those of an earlier graph.
#pragma once

#include "gpu/gpu.h"

#include <ggml.h>

typedef struct tensor_note {
    int64_t sizes[GGML_MAX_DIMS];
    uint64_t strides[GGML_MAX_DIMS], view_offset;
    gpu_range memory; // of a root that is used, and is not temporary
    int32_t parameters[GGML_MAX_OP_PARAMS / sizeof(int32_t)];
    uint32_t sources[GGML_MAX_SRC], root; // numbers of tensors, plus 1
    uint32_t type, op;
    uint32_t position;  // among the graph's nodes, plus 1; 0 unless it has something to compute
    uint32_t temporary; // a root that is made here and that nothing else can read, so it need never reach its memory
} tensor_note;

// Zero is empty. It keeps its arrays from one graph to the next.
typedef struct outline {
    tensor_note *notes; // tensors are numbered as they first appear
    struct tensor_use *uses;
    uint32_t *slots; // a hash table of numbers, plus 1
    size_t count, note_capacity, use_capacity, slot_count;
} outline;

bool outline_graph(outline *o, const struct ggml_cgraph *graph, gnl_error *error);
// The number of a tensor of the graph.
size_t outline_find(const outline *o, const struct ggml_tensor *tensor);

// False for views, leaves and empty results.
bool node_has_work(const struct ggml_tensor *node);
