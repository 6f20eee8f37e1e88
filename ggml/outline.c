#include "outline.h"

#include "base/array.h"
#include "base/error.h"
#include "buffer.h"

#include <ggml-backend.h>
#include <ggml-impl.h>

typedef struct tensor_use {
    const struct ggml_tensor *tensor;
    int32_t count; // as a source of this graph's nodes
    bool read;     // by another node: a cast is its own source
    bool touched;  // a root that a node reads or writes
} tensor_use;

bool node_has_work(const struct ggml_tensor *node) {
    return !ggml_op_is_empty(node->op) && !ggml_is_empty(node);
}

static uint32_t *slot_of(const outline *o, const struct ggml_tensor *tensor) {
    size_t at = (size_t)((uintptr_t)tensor * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (o->slot_count - 1);
    while (o->slots[at] && o->uses[o->slots[at] - 1].tensor != tensor)
        at = (at + 1) & (o->slot_count - 1);
    return &o->slots[at];
}

size_t outline_find(const outline *o, const struct ggml_tensor *tensor) {
    return *slot_of(o, tensor) - 1;
}

// Makes room for a node, its sources and their roots.
static bool reserve(outline *o) {
    size_t wanted = o->count + 2 * (size_t)(1 + GGML_MAX_SRC);
    if (!ARRAY_RESERVE(o->notes, o->note_capacity, wanted) || !ARRAY_RESERVE(o->uses, o->use_capacity, wanted))
        return false;
    if (2 * wanted <= o->slot_count)
        return true;
    size_t count = MAX(2 * o->slot_count, 256);
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(o->slots);
    o->slots = slots;
    o->slot_count = count;
    for (size_t i = 0; i < o->count; i++)
        *slot_of(o, o->uses[i].tensor) = (uint32_t)i + 1;
    return true;
}

// Returns the tensor's number, plus 1.
static uint32_t add_tensor(outline *o, const struct ggml_tensor *tensor) {
    uint32_t root = tensor->view_src ? add_tensor(o, tensor->view_src) : 0, *slot = slot_of(o, tensor);
    if (*slot)
        return *slot;
    o->uses[o->count] = (tensor_use){.tensor = tensor};
    tensor_note *note = &o->notes[o->count];
    *slot = (uint32_t)++o->count;
    memset(note, 0, sizeof *note);
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++) {
        note->sizes[axis] = tensor->ne[axis];
        note->strides[axis] = tensor->nb[axis];
    }
    note->type = tensor->type;
    note->root = root ? root : *slot;
    note->view_offset = tensor->view_offs;
    return *slot;
}

// Only ggml's graph allocator reuses memory, and so forbids reading what is not marked as an output.
static bool may_be_temporary(const struct ggml_tensor *node) {
    return !node->view_src && node->buffer && ggml_is_contiguous(node) &&
           ggml_backend_buffer_get_usage(node->buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE;
}

static void add_node(outline *o, const struct ggml_tensor *node, uint32_t position) {
    uint32_t sources[GGML_MAX_SRC] = {0};
    for (int s = 0; s < GGML_MAX_SRC; s++) {
        if (!node->src[s])
            continue;
        sources[s] = add_tensor(o, node->src[s]);
        o->uses[sources[s] - 1].count++;
        o->uses[sources[s] - 1].read |= node->src[s] != node;
    }
    tensor_note *note = &o->notes[add_tensor(o, node) - 1];
    if (!node_has_work(node) || !(node->flags & GGML_TENSOR_FLAG_COMPUTE))
        return;
    memcpy(note->sources, sources, sizeof sources);
    memcpy(note->parameters, node->op_params, sizeof note->parameters);
    note->op = node->op;
    note->position = position + 1;
    note->temporary = may_be_temporary(node);
    o->uses[note->root - 1].touched = true;
    for (int s = 0; s < GGML_MAX_SRC; s++)
        if (sources[s] && !ggml_is_empty(node->src[s]))
            o->uses[o->notes[sources[s] - 1].root - 1].touched = true;
}

// The graph may be one split of a larger one, whose counts of uses it shares.
static bool is_read_only_here(const struct ggml_cgraph *graph, const tensor_use *use) {
    const struct ggml_hash_set *set = &graph->visited_hash_set;
    if (!use->read || (use->tensor->flags & GGML_TENSOR_FLAG_OUTPUT) || !graph->use_counts || set->size == 0)
        return false;
    size_t at = ggml_hash_find(set, use->tensor);
    return at != GGML_HASHSET_FULL && ggml_bitset_get(set->used, at) && graph->use_counts[at] == use->count;
}

static void keep(outline *o, size_t number) {
    o->notes[o->notes[number].root - 1].temporary = false;
}

bool outline_graph(outline *o, const struct ggml_cgraph *graph, gnl_error *error) {
    o->count = 0;
    if (o->slots)
        memset(o->slots, 0, o->slot_count * sizeof *o->slots);
    for (int i = 0; i < graph->n_nodes; i++) {
        if (!reserve(o))
            return FAIL_MEMORY(error);
        add_node(o, graph->nodes[i], (uint32_t)i);
    }
    for (size_t i = 0; i < o->count; i++)
        if (o->notes[o->notes[i].root - 1].temporary && !is_read_only_here(graph, &o->uses[i]))
            keep(o, i);
    // A host's evaluation callback ends a graph at the node that it wants to see, and may read that node's sources.
    for (int s = 0; graph->n_nodes > 0 && s < GGML_MAX_SRC; s++)
        if (graph->nodes[graph->n_nodes - 1]->src[s])
            keep(o, outline_find(o, graph->nodes[graph->n_nodes - 1]->src[s]));
    for (size_t i = 0; i < o->count; i++)
        if (o->uses[i].touched && !o->notes[i].temporary &&
            !buffer_root_memory(o->uses[i].tensor, &o->notes[i].memory, error))
            return false;
    return true;
}
