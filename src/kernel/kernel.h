// Builds one compute shader. An op names the tensors it touches, sets constants and expands its templates, which
// define `fn run(group: u32, lanes: u32)`. Bindings, accessors and the entry point are generated from that.
#pragma once

#include "graph/graph.h"
#include "wgsl/values.h"

// A multiply-add on tensor cores costs at most one part in this many of another.
enum { TENSOR_CORE_GAIN = 4 };

enum { KERNEL_MAX_OPERANDS = 48, KERNEL_MAX_ARGUMENTS = 128 };

typedef struct kernel_operand {
    char name[48];
    const gnl_tensor *tensor;
    tensor_shape frame; // the shape that its rows and columns are counted in; the tensor repeats to fill it
    bool written;
    uint32_t binding;
} kernel_operand;

// Workgroups are numbered tile by tile, so that a replay of fewer rows launches only the first ones.
typedef struct kernel_grid {
    uint32_t threads, groups_per_tile, rows_per_tile, rows;
} kernel_grid;

// What a profile cannot tell from a kernel's tensors.
typedef struct kernel_needs {
    double state_bytes;             // read and written for each sequence
    double key_bytes, key_products; // for each position in the cache; the multiply-adds, for each query too
    uint32_t window;
} kernel_needs;

typedef struct kernel {
    gnl_graph *graph;
    const gpu_caps *caps;
    const gnl_tensor *twin; // a second node to compute and emit beside the first
    bool whole_blocks;      // see `emit` in ops/op.h

    const char *name;
    bool tensor_cores; // it multiplies subgroup matrices, and so rounds its inputs to f16
    wgsl_values values;
    kernel_grid grid;
    double cost; // multiply-adds, or their worth in time
    kernel_needs needs;
    text body;
    // WGSL from the library's user. It is no template, and starts the shader so that errors have its line numbers.
    const char *user_source;
    void (*explain)(const struct kernel *k, gnl_error *error); // optional: rewords a failure to compile
    kernel_operand operands[KERNEL_MAX_OPERANDS];
    uint32_t operand_count;
    uint32_t arguments[KERNEL_MAX_ARGUMENTS], argument_count; // see kernel_pass
    gnl_error error;                                          // sticky
} kernel;

// Give shaders the accessors of kernel/access.wgsl under `name`, which is copied.
void kernel_read(kernel *k, const char *name, const gnl_tensor *tensor);
void kernel_read_as(kernel *k, const char *name, const gnl_tensor *tensor, tensor_shape frame);
void kernel_write(kernel *k, const char *name, const gnl_tensor *tensor);

// Sets $THREADS and $GROUPS_PER_TILE.
void kernel_launch(kernel *k, kernel_grid grid);
// Launches a thread per four columns of `shape`, to be located by kernel/quads.wgsl.
void kernel_launch_quads(kernel *k, tensor_shape shape, uint32_t threads);
// The same for kernel/strided/places.wgsl, which leaves no thread idle between rows and passes its sizes. Not for a
// `batched` result.
void kernel_launch_places(kernel *k, tensor_shape shape);

void kernel_set(kernel *k, const char *name, int64_t number);
// Takes `code` over, and leaves it empty.
void kernel_set_text(kernel *k, const char *name, text *code);
// For `bitcast<f32>(${NAME}u)`: exact, and safe from the locale.
void kernel_set_float(kernel *k, const char *name, float value);
// Sets $`name` to a u32 or an f32 that only WGSL may use, and no directive or ${expression}. It is a constant, unless
// the graph `shares_shaders`: then it is read from a buffer, so that one shader serves every value.
void kernel_pass(kernel *k, const char *name, uint32_t number);
void kernel_pass_float(kernel *k, const char *name, float value);
// The same for a vec4u.
void kernel_pass_four(kernel *k, const char *name, const uint32_t numbers[4]);
void kernel_expand(kernel *k, const char *file);
// To `out`, in place of the body.
void kernel_expand_into(kernel *k, text *out, const char *file);

// The largest power of two up to `wanted` that the device allows.
uint32_t kernel_threads(const gpu_caps *caps, uint32_t wanted);

typedef struct kernel_binding {
    gpu_range range;
    bool writable;
    bool atomic; // threads write halves of its words
} kernel_binding;

// Appends the whole shader to `source`, and lists its bindings; any arguments take one more.
// False when any step failed: see `k->error`.
bool kernel_finish(kernel *k, text *source, kernel_binding bindings[KERNEL_MAX_OPERANDS], uint32_t *binding_count);

typedef struct kernel_team {
    const char *function, *value; // its name, and the WGSL type it reduces
    uint32_t members;
    bool maximum; // in place of the sum
} kernel_team;

// Defines a reduction over adjacent threads: see kernel/team.wgsl. Call it after the launch.
void kernel_reduction(kernel *k, kernel_team team);
