// An operation given as data: a template in this folder, the tensors it reads and the values it is expanded with.
// The template also gets input.wgsl for each input of floats. A pointwise one does not, and the names of its inputs
// start with $PREFIX, which is empty for the others.
#pragma once

#include "base/half.h"
#include "base/numbers.h"
#include "gunnel/ops.h"
#include "ops/op.h"
#include "ops/strided/parts.h"

enum { RECIPE_MAX_VALUES = 16 };

typedef struct recipe_value {
    const char *name;
    uint32_t number; // or a float's bits
} recipe_value;

typedef struct recipe {
    const char *name; // of its template
    op_kind kind;     // OP_HEAVY calls emit, OP_OPAQUE writes `out`, and OP_POINTWISE takes its first input as a value
    tensor_type type;
    tensor_shape shape;
    struct recipe_input {
        const char *name;
        gnl_tensor *tensor; // left out when NULL
    } inputs[TENSOR_MAX_SOURCES];
    // Directives can use the first. The others are passed (see kernel_pass), so that one shader serves many sizes.
    recipe_value constants[RECIPE_MAX_VALUES], values[RECIPE_MAX_VALUES];
    struct recipe_four {
        const char *name;
        uint32_t numbers[4];
    } fours[RECIPE_MAX_VALUES];
    bool specialized; // passes nothing: the work is worth a shader of its own

    uint32_t threads, groups;                          // without them, the launch is that of kernel/strided/places.wgsl
    uint32_t team;                                     // $TEAM, the threads that `team_sum` and `team_max` span
    const char *sums, *tops;                           // the WGSL types of those two, where they are wanted
    double cost;                                       // beyond that of writing the result
    bool emits_blocks;                                 // see op_kind
    void (*finish)(kernel *k, const struct recipe *r); // optional: adds a kernel whose operands the template defines
    const void *note;                                  // for its maker to find again
} recipe;

// The first input names the graph. Fails it when another input belongs to another graph.
gnl_tensor *recipe_node(const recipe *r);
// NULL for a tensor that was made in another way.
const recipe *recipe_of(const gnl_tensor *node);
// Appends to a recipe's `constants` or `values`.
void recipe_add(recipe_value list[RECIPE_MAX_VALUES], const char *name, uint32_t number);
// The number of that name there, or 0.
uint32_t recipe_find(const recipe_value list[RECIPE_MAX_VALUES], const char *name);

// Passes $FIRST, the place where a part begins.
void recipe_add_first(recipe *r, box part);

// How many threads should share `length` elements, if each is worth giving `share` of them.
uint32_t recipe_team(const gpu_caps *caps, uint32_t length, uint32_t share);
// Launches `team` threads for each of `count` things, which it names $TEAMS.
void recipe_launch_teams(recipe *r, uint32_t team, uint32_t count);
// In place of recipe_node: launches for rows.wgsl over the first input, in parts if need be.
gnl_tensor *recipe_rows(const recipe *r);

// False when `x` is NULL. Fails the graph too when it is not F32 or F16.
bool recipe_takes_floats(const char *function, const gnl_tensor *x);

// A size for a tensor_shape, which the graph refuses if it is too large.
static inline uint32_t recipe_size(gnl_graph *graph, uint64_t size) {
    if (size > UINT32_MAX)
        (void)GRAPH_FAIL(graph, GNL_ERROR_LIMIT, "a tensor has more than 2^32 elements; split it");
    return (uint32_t)size;
}
