// What the planner knows of an operation.
#pragma once

#include "kernel/kernel.h"

typedef enum op_kind {
    // Starts a kernel. It hands its result on, four columns at a time, to the generated
    //
    //     fn emit(row: u32, column: u32, live: bool, lanes: u32, value: vec4f [, twin: vec4f])
    //
    // which ignores places outside the result or not `live`. When the kernel's `whole_blocks` is set, all threads
    // must call it together, with each 8 adjacent threads holding 32 adjacent columns.
    OP_HEAVY,
    // Joins the kernel that makes its operand. Its template defines, with an argument per operand,
    //
    //     fn $F(row: u32, column: u32, a: vec4f [, b: vec4f]) -> vec4f
    OP_POINTWISE,
    // The same, but it returns nothing, and writes its target or its result itself. Idle threads never call it. If it
    // `needs_blocks`, all threads first call `${F}_of_block(lanes, a [, b])`, whose result comes before the operands.
    OP_STORE,
    // A kernel of its own, which writes its result and any target itself.
    OP_OPAQUE,
} op_kind;

typedef struct op {
    const char *name;
    op_kind kind;
    void (*generate)(kernel *k, const gnl_tensor *node);

    uint32_t operands; // the first sources, which arrive as values
    bool needs_blocks; // sets `whole_blocks`
    bool taps;         // an OP_STORE that joins the kernel of its first operand even if others read that too
    bool keeps_places; // an OP_STORE that writes each value to the same place of its target

    // For OP_HEAVY. NULL means no.
    bool (*emits_blocks)(const gnl_tensor *node);
    bool (*can_pair)(const gnl_tensor *node, const gnl_tensor *twin);
} op;

// An `emits_blocks` that always holds.
bool op_always(const gnl_tensor *node);

// From the `generate` of a pointwise or storing op: the accessors are named ${F}_`name`.
void op_read(kernel *k, const char *name, const gnl_tensor *tensor);
void op_write(kernel *k, const char *name, const gnl_tensor *tensor);
// Sets what ops/quantize.wgsl needs to write a TENSOR_Q8.
void op_write_bytes(kernel *k, const gnl_tensor *out);

// Defines the functions of quant/weights.wgsl for the matrices `w0`, and `w1` if given. They share a format and shape.
void op_weights(kernel *k, const gnl_tensor *w0, const gnl_tensor *w1);
// After that, the same for `${segment}w0`, of another format with pieces of the same size. Sets $SEGMENT.
void op_more_weights(kernel *k, const char *segment, const gnl_tensor *weights);

// Expands ops/get_rows.wgsl, once its $ROW_IDS are set. `locate` is the template that goes with the launch.
void op_expand_get_rows(kernel *k, const gnl_tensor *table, const char *locate);

// True when no op added since `order` writes to the tensor.
bool op_unchanged_since(const gnl_tensor *tensor, uint32_t order);

// The node of this op whose first source is `x` as it is now, or NULL. Products share what they make of their input.
gnl_tensor *op_find_reader(const gnl_tensor *x, const op *reader);

typedef struct op_norm {
    gnl_tensor *input, *weight;
    float epsilon;
} op_norm;

// True when `x` is an RMS norm times a weight, both of which are still at hand.
bool op_match_norm(const gnl_tensor *x, op_norm *norm);
// The input of the norm that `x` is, times its weight, as a TENSOR_Q8 with `squares`. Products of one norm share it.
gnl_tensor *op_norm_input(const gnl_tensor *x, op_norm norm);
extern const op op_mul;

// Fails the graph unless `holds`.
static inline bool op_require(gnl_graph *graph, bool holds, const char *requirement) {
    if (!holds)
        (void)GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT, "%s", requirement);
    return holds;
}

// An operation that only writes has no result whose absence would show, so a NULL must fail the graph.
static inline bool op_has_operands(const gnl_tensor *target, const gnl_tensor *source) {
    if (!target != !source)
        op_require((target ? target : source)->graph, false,
                   "a write got a NULL tensor; if that was made from another graph's tensor, use gnl_import on it");
    return target && source;
}

static inline bool op_is_float(const gnl_tensor *tensor) {
    return tensor->type == TENSOR_F32 || tensor->type == TENSOR_F16 || tensor->type == TENSOR_BF16;
}

static inline bool op_is_integer(const gnl_tensor *tensor) {
    return tensor->type == TENSOR_U32 || tensor->type == TENSOR_I32;
}

// True for `rows` adjacent integers, one to a row.
static inline bool op_is_index(const gnl_tensor *tensor, uint32_t rows) {
    return op_is_integer(tensor) && tensor->shape[0] == 1 && tensor->shape[1] == rows && tensor_rows(tensor) == rows &&
           (rows == 1 || tensor->stride[1] == 1);
}
