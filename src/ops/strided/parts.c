#include "ops/strided/parts.h"

#include "base/numbers.h"
#include "ops/elementwise.h"
#include "ops/strided/recipe.h"

// Multiply-adds in one dispatch: about half a second on the slowest GPUs of each class, short of any watchdog.
static const double most_work[] = {
    [GPU_DISCRETE] = 1e12, [GPU_INTEGRATED] = 5e10, [GPU_VIRTUAL] = 5e10, [GPU_CPU] = 1e11};

gnl_tensor *parts_rows(gnl_tensor *x, box part) {
    for (unsigned axis = 1; axis < 4; axis++)
        x = gnl_slice(x, axis, part.first[axis], part.shape.sizes[axis]);
    return x;
}

// -1 when the node fits, or no cut would help.
static int axis_to_cut(const parts *p, const gnl_tensor *node) {
    bool fits = op_axis_to_split(node) < 0;
    for (int s = 0; s < p->shrinking; s++)
        fits &= op_axis_to_split(node->sources[s]) < 0;
    int axis = 3;
    while (axis > 0 && node->shape[axis] == 1)
        axis--;
    for (int other = axis - 1; fits && other > 0; other--)
        axis = node->shape[other] > node->shape[axis] ? other : axis;
    // The columns of a product are the rows of its first source.
    if (axis == 1 && p->grains[0] && op_axis_to_split(node->sources[0]) >= 0)
        axis = 0;
    const recipe *r = recipe_of(node);
    fits &= !r || r->cost <= most_work[node->graph->caps.pace];
    return fits || node->shape[axis] == 1 || (axis == 0 && !p->grains[0]) ? -1 : axis;
}

// Creates `*result` at the first cut. Without one, returns the only part.
static gnl_tensor *fill(const parts *p, box part, gnl_tensor **result) {
    gnl_tensor *node = p->make(p->user, part);
    int axis = node ? axis_to_cut(p, node) : -1;
    if (axis < 0)
        return *result ? gnl_copy(gnl_slice(parts_rows(*result, part), 0, part.first[0], part.shape.sizes[0]), node)
                       : node;
    node->graph->node_count--; // it was only a trial
    if (!*result)
        *result = graph_scratch(node->graph, node->type, part.shape);
    uint32_t size = node->shape[axis], grain = size > p->grains[axis] ? MAX(p->grains[axis], 1) : 1;
    box rest = part;
    part.shape.sizes[axis] = ROUND_UP(size / 2, grain);
    rest.first[axis] += part.shape.sizes[axis];
    rest.shape.sizes[axis] -= part.shape.sizes[axis];
    return fill(p, part, result) && fill(p, rest, result) ? *result : NULL;
}

gnl_tensor *parts_compute(const parts *p, tensor_shape shape) {
    gnl_tensor *result = NULL;
    for (int axis = 0; axis < 4; axis++)
        shape.sizes[axis] = MAX(shape.sizes[axis], 1);
    return fill(p, (box){.shape = shape}, &result);
}
