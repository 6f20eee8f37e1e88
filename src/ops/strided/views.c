#include "ops/strided/views.h"

#include "base/numbers.h"

#include <inttypes.h>

tensor_layout layout_dense(tensor_type type, tensor_shape shape, uint64_t offset) {
    tensor_layout layout = {type, shape, offset, {tensor_type_bytes(type)}};
    for (int axis = 1; axis < 4; axis++)
        layout.strides[axis] = layout.strides[axis - 1] * MAX(shape.sizes[axis - 1], 1);
    return layout;
}

// Where the layout ends, or UINT64_MAX when that overflows.
static uint64_t layout_end(const tensor_layout *layout) {
    uint64_t end, reach;
    bool fine = checked_add(layout->offset, tensor_type_bytes(layout->type), &end);
    for (int axis = 0; axis < 4; axis++)
        fine = fine && checked_multiply(MAX(layout->shape.sizes[axis], 1) - 1, layout->strides[axis], &reach) &&
               checked_add(end, reach, &end);
    return fine ? end : UINT64_MAX;
}

gnl_tensor *graph_view_as(gnl_tensor *base, tensor_layout layout) {
    gnl_tensor *view = base ? graph_view(base) : NULL;
    if (!view)
        return NULL;
    uint64_t room = tensor_span_bytes(base->root) - tensor_offset_bytes(base);
    if (layout_end(&layout) > room)
        return GRAPH_FAIL(base->graph, GNL_ERROR_ARGUMENT, "a view of %s reaches past the end of its memory",
                          TENSOR_TEXT(base));
    uint64_t size = tensor_type_bytes(layout.type), first = tensor_offset_bytes(base) + layout.offset, elements = 1;
    bool aligned = first % size == 0;
    view->type = layout.type;
    view->offset = first / size;
    view->batched = false;
    for (int axis = 0; axis < 4; axis++) {
        view->shape[axis] = MAX(layout.shape.sizes[axis], 1);
        view->stride[axis] = view->shape[axis] > 1 ? layout.strides[axis] / size : elements;
        aligned &= view->shape[axis] == 1 || layout.strides[axis] % size == 0;
        elements *= view->shape[axis];
        if (elements > UINT32_MAX)
            return GRAPH_FAIL(base->graph, GNL_ERROR_LIMIT, "a view has more than 2^32 elements; split it");
    }
    if (!aligned)
        return GRAPH_FAIL(base->graph, GNL_ERROR_ARGUMENT,
                          "the offset and strides of %s must be multiples of %" PRIu64 " bytes", TENSOR_TEXT(view),
                          size);
    return view;
}

gnl_tensor *graph_external_as(gnl_graph *graph, gpu_buffer *buffer, uint64_t buffer_bytes, tensor_layout layout) {
    uint64_t start = layout.offset / 16 * 16, end = layout_end(&layout), usable = buffer_bytes / 4 * 4;
    if (end > usable)
        return GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT,
                          "a tensor ends at byte %" PRIu64 ", but its buffer has %" PRIu64 " in whole words", end,
                          usable);
    uint64_t words = CEIL_DIV(end - start, 4);
    if (words > UINT32_MAX)
        return GRAPH_FAIL(graph, GNL_ERROR_LIMIT, "a tensor spans more than 16 GiB; split it");
    gnl_tensor *root = graph_scratch(graph, TENSOR_U32, SHAPE((uint32_t)words));
    if (!root)
        return NULL;
    root->external = true;
    root->memory = (gpu_range){buffer, start, MIN(ROUND_UP(end, 16), usable) - start};
    layout.offset -= start;
    return graph_view_as(root, layout);
}

gnl_tensor *graph_retype(gnl_tensor *tensor, tensor_type type) {
    if (!tensor || tensor->type == type)
        return tensor;
    gnl_tensor *view = graph_view(tensor);
    if (view)
        view->type = type;
    return view;
}

gnl_tensor *gnl_view(gnl_tensor *tensor, uint64_t offset, gnl_shape shape, const uint64_t strides[4]) {
    if (!tensor)
        return NULL;
    if (!strides)
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "a view needs four strides");
    // Anything past the cap is outside every tensor, and the products cannot overflow.
    uint64_t size = tensor_type_bytes(tensor->type), cap = (uint64_t)1 << 40;
    tensor_layout layout = {.type = tensor->type, .shape = shape, .offset = MIN(offset, cap) * size};
    for (int axis = 0; axis < 4; axis++)
        layout.strides[axis] = MIN(strides[axis], cap) * size;
    return graph_view_as(tensor, layout);
}

gnl_tensor *gnl_permute(gnl_tensor *tensor, unsigned axis_0, unsigned axis_1, unsigned axis_2, unsigned axis_3) {
    gnl_tensor *view = tensor ? graph_view(tensor) : NULL;
    if (!view)
        return NULL;
    const unsigned axes[4] = {axis_0, axis_1, axis_2, axis_3};
    unsigned seen = 0;
    for (int axis = 0; axis < 4 && axes[axis] < 4; axis++) {
        seen |= 1U << axes[axis];
        view->shape[axis] = tensor->shape[axes[axis]];
        view->stride[axis] = tensor->stride[axes[axis]];
    }
    view->batched = false;
    if (seen != 15)
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "permute takes each of the axes 0 to 3 once");
    return view;
}

gnl_tensor *gnl_reshape(gnl_tensor *tensor, gnl_shape shape) {
    if (!tensor)
        return NULL;
    double elements = 1;
    bool same = true;
    for (int axis = 0; axis < 4; axis++) {
        shape.sizes[axis] = MAX(shape.sizes[axis], 1);
        elements *= shape.sizes[axis];
        same &= shape.sizes[axis] == tensor->shape[axis];
    }
    if (elements != tensor_elements(tensor))
        return GRAPH_FAIL(tensor->graph, GNL_ERROR_ARGUMENT, "reshape got %s, but a shape of %.0f elements",
                          TENSOR_TEXT(tensor), elements);
    return same ? tensor : graph_view_as(gnl_contiguous(tensor), layout_dense(tensor->type, shape, 0));
}
