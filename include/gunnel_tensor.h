// Tensors on any GPU: build a graph, compile it once, and run it many times.
//
//     gnl_graph *graph = gnl_graph_create(device, NULL, &error);
//     gnl_tensor *x = gnl_input(graph, GNL_F32, GNL_SHAPE(4, 2));
//     gnl_tensor *y = gnl_output(gnl_relu(gnl_scale(x, 2)));
//     bool ok = gnl_graph_write(graph, x, values, sizeof values, &error) && gnl_graph_run(graph, &error) &&
//               gnl_graph_read(graph, y, values, sizeof values, &error);
//     gnl_graph_free(graph);
//
// Functions that return a tensor only add to the graph, and need no checks. One that fails returns NULL, as does one
// that is given NULL, and the next gnl_graph_* call reports the first failure. That graph can then only be freed.
//
// Use a device, and all its graphs, from one thread at a time. gunnel/ops.h has the products, convolutions, norms and
// other operations that look at many elements at once.
#ifndef GUNNEL_TENSOR_H
#define GUNNEL_TENSOR_H

#include "gunnel/device.h"
#include "gunnel/ops.h"
#include "gunnel/shape.h"

// ---- Graphs ----

// Zero means shaders made for their sizes, and the precision of F32.
typedef struct gnl_graph_desc {
    // Reads sizes from a buffer, in place of compiling them in, so that graphs of many shapes share most shaders. A
    // shader takes up to a second to compile, and the device keeps it until it closes.
    bool share_shaders;
    // Lets products, convolutions and attention with F16 operands run on tensor cores, where the device has them. Their
    // other operands are then rounded to the 11 bits of F16. Sums stay F32.
    bool half_precision;
} gnl_graph_desc;

// `desc` may be NULL. A device that is closed stays until its last graph is freed.
GNL_API gnl_graph *gnl_graph_create(gnl_device *device, const gnl_graph_desc *desc, gnl_error *error);
GNL_API void gnl_graph_free(gnl_graph *graph);
// Fuses the operations, drops those that reach no output or copy, and compiles the shaders, some in the background.
// gnl_graph_run does this when the graph is new or has grown.
GNL_API bool gnl_graph_compile(gnl_graph *graph, gnl_error *error);
// Puts the whole graph on the device's queue, and returns without waiting for its end. Writes, runs and reads take
// effect in the order of their calls.
GNL_API bool gnl_graph_run(gnl_graph *graph, gnl_error *error);
// Waits until the device has finished all that gunnel gave it.
GNL_API bool gnl_graph_wait(gnl_graph *graph, gnl_error *error);
// The number of shaders that a run launches; 0 before compiling.
GNL_API size_t gnl_graph_dispatches(const gnl_graph *graph);

// ---- Tensors that last ----
// Only these, and their views, can be written and read by the program. They keep their values between runs.

// Starts as zeros. It serves for data, for weights, and for state that the graph updates with gnl_copy.
GNL_API gnl_tensor *gnl_input(gnl_graph *graph, gnl_type type, gnl_shape shape);
// A quantized input. `format` is a name from docs/models.md, such as "Q4_0", whose block size divides axis 0.
// gnl_linear, gnl_gather_rows and gnl_cast read it, and it has no views.
GNL_API gnl_tensor *gnl_weights(gnl_graph *graph, const char *format, gnl_shape shape);
// Keeps the values that `tensor` has at this point of each run. Reading it before the first is an error.
GNL_API gnl_tensor *gnl_output(gnl_tensor *tensor);
// The memory of a lasting tensor from another graph of the device. Either graph may be freed first.
GNL_API gnl_tensor *gnl_import(gnl_graph *graph, const gnl_tensor *tensor);

// Both move the whole of a tensor that has no gaps, and `bytes` must be its gnl_tensor_bytes. Weights are written as
// the blocks of a GGUF file, and read through gnl_cast. A read waits for the runs before it.
GNL_API bool gnl_graph_write(gnl_graph *graph, gnl_tensor *tensor, const void *data, size_t bytes, gnl_error *error);
GNL_API bool gnl_graph_read(gnl_graph *graph, const gnl_tensor *tensor, void *data, size_t bytes, gnl_error *error);

// These give zeros for NULL.
GNL_API gnl_shape gnl_tensor_shape(const gnl_tensor *tensor);
GNL_API gnl_type gnl_tensor_type(const gnl_tensor *tensor);
GNL_API uint64_t gnl_tensor_bytes(const gnl_tensor *tensor);

// ---- The program's own buffers ----
// On a device opened with `adopt`, gunnel and the program share one queue, so neither copies or waits for the other.

typedef struct gnl_wgpu_buffer {
    struct WGPUBufferImpl *buffer;
    uint64_t offset; // in bytes; a multiple of the type's size
} gnl_wgpu_buffer;

// A lasting tensor in the program's buffer, which has Storage usage; gnl_graph_write also needs CopyDst, and
// gnl_graph_read CopySrc. Put results in it with gnl_copy. The graph holds a reference, so the program may release the
// buffer. A run or a transfer fails if it is destroyed or still mapped.
GNL_API gnl_tensor *gnl_wrap(gnl_graph *graph, gnl_type type, gnl_shape shape, gnl_wgpu_buffer memory);
// Where a lasting tensor with no gaps lies. gunnel's buffers have Storage, CopySrc and CopyDst usage. The graph lends
// its reference.
GNL_API bool gnl_graph_unwrap(gnl_graph *graph, const gnl_tensor *tensor, gnl_wgpu_buffer *memory, gnl_error *error);

// ---- Views ----
// A view shares its tensor's memory, and costs nothing.

// `count` places along one axis, from `first`.
GNL_API gnl_tensor *gnl_slice(gnl_tensor *tensor, unsigned axis, uint32_t first, uint32_t count);
GNL_API gnl_tensor *gnl_transpose(gnl_tensor *tensor, unsigned axis, unsigned other_axis);
// Axis i of the result is axis `axis_i` of the tensor.
GNL_API gnl_tensor *gnl_permute(gnl_tensor *tensor, unsigned axis_0, unsigned axis_1, unsigned axis_2, unsigned axis_3);
// The same elements in the same order. It is a copy, not a view, when they do not lie side by side.
GNL_API gnl_tensor *gnl_reshape(gnl_tensor *tensor, gnl_shape shape);
// Any window on the tensor's memory. Offset and strides count elements; a stride of 0 repeats. One that is written
// must not reach an element twice.
GNL_API gnl_tensor *gnl_view(gnl_tensor *tensor, uint64_t offset, gnl_shape shape, const uint64_t strides[4]);

// ---- Copies ----

// Writes `source` over `target`, which has its shape and may overlap it, and returns `target`. Operations added
// before see the old values, and those added after see the new.
GNL_API gnl_tensor *gnl_copy(gnl_tensor *target, gnl_tensor *source);
// A copy in another type, with no gaps. Floats round to nearest, and overflow to infinity; I32 rounds towards zero.
GNL_API gnl_tensor *gnl_cast(gnl_tensor *tensor, gnl_type type);
// The tensor itself when its elements lie side by side in order, or else such a copy.
GNL_API gnl_tensor *gnl_contiguous(gnl_tensor *tensor);
// Tiles the tensor to fill `shape`.
GNL_API gnl_tensor *gnl_repeat(gnl_tensor *tensor, gnl_shape shape);
// The sum of the tiles of `shape` that make up the tensor.
GNL_API gnl_tensor *gnl_sum_repeats(gnl_tensor *tensor, gnl_shape shape);

// ---- Weights ----

// Each row of `x` times each row of `weights`, which may be quantized: {k, m} and {k, n, p, q} give {m, n, p, q}. Where
// it is faster, values that meet quantized weights are rounded to 8 bits, with a scale for each 32.
GNL_API gnl_tensor *gnl_linear(gnl_tensor *weights, gnl_tensor *x);
// Rounds `source` into `target`, which is Q8_0, Q4_0 or Q4_1 weights of the same shape, and returns `target`.
GNL_API gnl_tensor *gnl_quantize_into(gnl_tensor *target, gnl_tensor *source);

// ---- Rows ----
// `ids` is I32, of the shape {count, a, b}. Each of its lists serves one matrix of the batch along axes 2 and 3.

// Row i of the result, whose shape is {width, count, a, b}, is row ids[i] of the table, or zeros when there is no such
// row. The table's matrices repeat to fill a and b. The result is F32, or I32 from an I32 table.
GNL_API gnl_tensor *gnl_gather_rows(gnl_tensor *table, gnl_tensor *ids);
// Writes row i of `source` over row ids[i] of `target`, unless there is no such row, and returns `target`. The lists
// repeat to fill the batch, and must not name a row twice. A quantized target is one of gnl_quantize_into.
GNL_API gnl_tensor *gnl_scatter_rows(gnl_tensor *target, gnl_tensor *source, gnl_tensor *ids);
// A matrix of `rows` rows, of which row r is the sum of the rows i of the matrix `source` where ids[i] is r.
GNL_API gnl_tensor *gnl_sum_rows_by_id(gnl_tensor *source, gnl_tensor *ids, uint32_t rows);

// ---- Elementwise ----
// These take floats and give F32, and join the shader before them. Along each axis, the smaller of two operands repeats
// to fill the larger, whose size it must divide. The GPU decides what a division by zero, or the root or logarithm of a
// negative number, gives. A NaN in an operand gives NaN.

GNL_API gnl_tensor *gnl_fill(gnl_graph *graph, gnl_shape shape, float value);
// start, start + step, ...
GNL_API gnl_tensor *gnl_arange(gnl_graph *graph, uint32_t count, float start, float step);

GNL_API gnl_tensor *gnl_add(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_sub(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_mul(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_div(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_minimum(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_maximum(gnl_tensor *a, gnl_tensor *b);
GNL_API gnl_tensor *gnl_gate(gnl_tensor *a, gnl_tensor *b); // a * sigmoid(b)

GNL_API gnl_tensor *gnl_scale(gnl_tensor *a, float factor);
GNL_API gnl_tensor *gnl_affine(gnl_tensor *a, float factor, float offset); // a * factor + offset
GNL_API gnl_tensor *gnl_clamp(gnl_tensor *a, float least, float most);
GNL_API gnl_tensor *gnl_soft_cap(gnl_tensor *a, float cap); // cap * tanh(a / cap)

GNL_API gnl_tensor *gnl_neg(gnl_tensor *a);
GNL_API gnl_tensor *gnl_abs(gnl_tensor *a);
GNL_API gnl_tensor *gnl_sign(gnl_tensor *a);
GNL_API gnl_tensor *gnl_step(gnl_tensor *a); // 1 where a > 0, else 0
GNL_API gnl_tensor *gnl_floor(gnl_tensor *a);
GNL_API gnl_tensor *gnl_ceil(gnl_tensor *a);
GNL_API gnl_tensor *gnl_round(gnl_tensor *a); // halves go away from zero, as in C
GNL_API gnl_tensor *gnl_trunc(gnl_tensor *a);
GNL_API gnl_tensor *gnl_square(gnl_tensor *a);
GNL_API gnl_tensor *gnl_sqrt(gnl_tensor *a);
GNL_API gnl_tensor *gnl_exp(gnl_tensor *a);
GNL_API gnl_tensor *gnl_expm1(gnl_tensor *a);
GNL_API gnl_tensor *gnl_log(gnl_tensor *a);
GNL_API gnl_tensor *gnl_sin(gnl_tensor *a);
GNL_API gnl_tensor *gnl_cos(gnl_tensor *a);
GNL_API gnl_tensor *gnl_tanh(gnl_tensor *a);

GNL_API gnl_tensor *gnl_relu(gnl_tensor *a);
GNL_API gnl_tensor *gnl_leaky_relu(gnl_tensor *a, float slope);
GNL_API gnl_tensor *gnl_elu(gnl_tensor *a);
GNL_API gnl_tensor *gnl_softplus(gnl_tensor *a);
GNL_API gnl_tensor *gnl_sigmoid(gnl_tensor *a);
GNL_API gnl_tensor *gnl_silu(gnl_tensor *a);
GNL_API gnl_tensor *gnl_swish(gnl_tensor *a, float beta); // a * sigmoid(beta * a); 1.702 makes the "quick" GELU
GNL_API gnl_tensor *gnl_gelu(gnl_tensor *a);              // by the error function
GNL_API gnl_tensor *gnl_gelu_tanh(gnl_tensor *a);         // its usual approximation
GNL_API gnl_tensor *gnl_hard_sigmoid(gnl_tensor *a);      // clamp(a / 6 + 0.5, 0, 1)
GNL_API gnl_tensor *gnl_hard_swish(gnl_tensor *a);        // a times that
// beta * a, plus alpha_p * a * a where a > 0, and alpha_n * (expm1(min(a, epsilon)) - a) elsewhere.
GNL_API gnl_tensor *gnl_xielu(gnl_tensor *a, float alpha_n, float alpha_p, float beta, float epsilon);

// ---- Your own operations ----

enum { GNL_CUSTOM_MAX_INPUTS = 6, GNL_CUSTOM_MAX_BYTES = 65536 };

// The WGSL declares no buffers and no entry point. It reaches an input named x, of any type and layout, through
//
//     fn x_shape() -> vec4u
//     fn x_at(place: vec4u) -> f32        a place holds an index along each axis, within the shape
//
// and defines one of
//
//     fn element(place: vec4u) -> f32     called for each place of the result. Elementwise operations join it.
//     fn work(group: u32, thread: u32)    called by each thread of `workgroups` workgroups, so it may use barriers. It
//                                         sets every element with result_put(place: vec4u, value: f32).
//
// Both may call result_shape(). Places are not checked. A fault in the WGSL fails gnl_graph_compile, with its line.
typedef struct gnl_custom_desc {
    const char *name; // for messages; NULL is "custom"
    const char *wgsl; // UTF-8; copied
    struct gnl_custom_input {
        const char *name; // NULL ends the list
        gnl_tensor *tensor;
    } inputs[GNL_CUSTOM_MAX_INPUTS];
    gnl_shape shape; // of the result; all zeros is that of the first input
    gnl_type type;
    uint32_t workgroups; // any number; 0 calls `element`
    uint32_t threads;    // per workgroup; 0 is 64
} gnl_custom_desc;

GNL_API gnl_tensor *gnl_custom(gnl_graph *graph, const gnl_custom_desc *desc);

#endif
