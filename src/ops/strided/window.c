// Convolutions, im2col and pooling.
#include "ops/strided/window.h"

#include "ops/strided/product.h"

enum { MANY_TAPS = 1 << 20 };

// A window with all three axes filled in, and what it slides over.
typedef struct sliding {
    gnl_tensor *x;
    gnl_window window;
    bool transposed;
    uint32_t in[3], out[3], channels, batch, taps;
} sliding;

static int64_t count_spots(const sliding *s, uint32_t axis) {
    const gnl_window *w = &s->window;
    int64_t reach = (int64_t)(w->size[axis] - 1) * w->dilation[axis] + 1, padding = 2 * (int64_t)w->padding[axis];
    if (s->transposed)
        return (int64_t)(s->in[axis] - 1) * w->stride[axis] + reach - padding;
    return s->in[axis] + padding < reach ? 0 : (s->in[axis] + padding - reach) / w->stride[axis] + 1;
}

// Takes the window's size from `filters`, if there is one.
static bool measure(const char *function, sliding *s, const gnl_tensor *filters) {
    enum { LARGEST = 1 << 30 };
    gnl_window *w = &s->window;
    const gnl_tensor *x = s->x;
    if (!recipe_takes_floats(function, x) ||
        !op_require(x->graph, w->axes >= 1 && w->axes <= 3 && (w->axes > 1 || x->shape[3] == 1),
                    "a window has 1, 2 or 3 axes, and a signal is [width, channels, batch]"))
        return false;
    s->channels = w->axes == 3 && w->channels ? w->channels : x->shape[w->axes];
    s->batch = w->axes == 3 ? x->shape[3] / s->channels : x->shape[w->axes + 1];
    s->taps = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        bool used = axis < w->axes;
        s->in[axis] = used ? x->shape[axis] : 1;
        uint32_t size = filters ? filters->shape[axis] : w->size[axis];
        w->size[axis] = used ? size : 1;
        w->stride[axis] = used ? MAX(w->stride[axis], 1) : 1;
        w->dilation[axis] = used ? MAX(w->dilation[axis], 1) : 1;
        w->padding[axis] = used ? w->padding[axis] : 0;
        bool sane = w->size[axis] && (uint64_t)w->size[axis] * w->dilation[axis] < LARGEST &&
                    (uint64_t)s->in[axis] * w->stride[axis] < LARGEST && w->padding[axis] < LARGEST / 2;
        if (!sane || count_spots(s, axis) < 1) {
            (void)GRAPH_FAIL(x->graph, GNL_ERROR_ARGUMENT,
                             "%s: along axis %u, a window of %u with a stride of %u, a dilation of %u and padding of "
                             "%u does not fit %u elements",
                             function, axis, w->size[axis], w->stride[axis], w->dilation[axis], w->padding[axis],
                             s->in[axis]);
            return false;
        }
        s->out[axis] = (uint32_t)count_spots(s, axis);
        s->taps = recipe_size(x->graph, (uint64_t)s->taps * w->size[axis]);
    }
    return op_require(x->graph, w->axes < 3 || x->shape[3] % s->channels == 0,
                      "the last axis of a volume must be a multiple of the window's `channels`") &&
           recipe_size(x->graph, (uint64_t)s->taps * s->channels);
}

// Ready for window.wgsl, with a result of `out_channels`.
static recipe describe(const char *name, const sliding *s, uint32_t out_channels) {
    const gnl_window *w = &s->window;
    uint32_t steps[4];
    for (int axis = 0; axis < 4; axis++)
        steps[axis] = (uint32_t)s->x->stride[axis];
    recipe r = {.name = name,

                .inputs = {{"x", s->x}},
                .constants = {{"AXES", w->axes}, {"TRANSPOSED", s->transposed}},
                .values = {{"BATCH_STEP", w->axes == 3 ? steps[3] * s->channels : steps[w->axes + 1]}},
                .fours = {{"WINDOW", {w->size[0], w->size[1], w->size[2], s->taps}},
                          {"STRIDE", {w->stride[0], w->stride[1], w->stride[2]}},
                          {"DILATION", {w->dilation[0], w->dilation[1], w->dilation[2]}},
                          {"PADDING", {w->padding[0], w->padding[1], w->padding[2]}},
                          {"IN", {s->in[0], s->in[1], s->in[2], s->channels}},
                          {"OUT", {s->out[0], s->out[1], s->out[2], out_channels}},
                          {"STEPS", {steps[0], steps[1], steps[2], steps[w->axes]}}},
                // Each tap divides five times, which is cheap only by constants.
                .specialized =
                    (double)s->out[0] * s->out[1] * s->out[2] * s->batch * s->taps * s->channels > MANY_TAPS};
    return r;
}

typedef struct filtering {
    sliding sliding;
    gnl_tensor *weights; // a row for each channel of the result; NULL for pooling
    bool depthwise;
    gnl_pool_kind kind;
    uint32_t channels; // of the result
} filtering;

// What a part of the result needs, as a whole of its own.
static filtering narrow(filtering f, box part) {
    sliding *s = &f.sliding;
    gnl_window *w = &s->window;
    const uint32_t *first = part.first, *size = part.shape.sizes, axes = w->axes;
    for (uint32_t axis = 0; axis < axes; axis++) {
        s->out[axis] = size[axis];
        // Shaders add modulo 2^32, so padding can be negative.
        w->padding[axis] += s->transposed ? first[axis] : -(first[axis] * w->stride[axis]);
    }
    uint32_t first_channel = first[axes] % f.channels, channels = MIN(size[axes], f.channels);
    s->batch = axes == 3 ? size[3] / channels : size[axes + 1];
    if (axes == 3)
        s->x = gnl_slice(s->x, 3, first[3] / f.channels * s->channels, s->batch * s->channels);
    else
        s->x = gnl_slice(s->x, axes + 1, first[axes + 1], s->batch);
    if (f.depthwise && channels < f.channels)
        s->x = gnl_slice(s->x, axes, first_channel, s->channels = channels);
    f.weights = gnl_slice(f.weights, 1, first_channel, f.channels = channels);
    return f;
}

static gnl_tensor *make_filtered(const void *user, box part) {
    filtering f = narrow(*(const filtering *)user, part);
    const sliding *s = &f.sliding;
    if (!s->x)
        return NULL;
    uint32_t depth = f.depthwise ? s->taps : s->taps * s->channels, line = ROUND_UP(s->out[0], 4);
    product_size size = {recipe_size(s->x->graph, (uint64_t)line * s->out[1] * s->out[2]), f.channels, depth, s->batch};
    recipe r = describe("conv", s, f.channels);
    r.shape = part.shape;
    r.inputs[1] = (struct recipe_input){"weights", f.weights};
    if (!f.depthwise && product_try_tiles(&r, size)) {
        r.specialized |= r.cost > 64.0 * MANY_TAPS;
        recipe_add(r.constants, "GATHERED", true);
        recipe_add(r.values, "LINE", line);
        return recipe_node(&r);
    }
    r.name = "slide";
    r.cost = 16.0 * size.m * size.n * size.k * size.batches;
    recipe_add(r.values, "DEPTH", depth);
    recipe_add(r.constants, "WEIGHTS", f.weights != NULL);
    recipe_add(r.constants, "DEPTHWISE", f.depthwise);
    recipe_add(r.constants, "KIND", f.kind);
    return recipe_node(&r);
}

static gnl_tensor *filter(const sliding *s, gnl_tensor *weights, bool depthwise, gnl_pool_kind kind) {
    filtering f = {*s, weights, depthwise, kind, weights ? weights->shape[1] : s->channels};
    uint32_t axes = s->window.axes;
    tensor_shape shape = SHAPE(s->out[0], s->out[1], s->out[2], 1);
    shape.sizes[axes] = f.channels;
    uint32_t *last = &shape.sizes[MIN(axes + 1, 3)];
    *last = recipe_size(s->x->graph, (uint64_t)*last * s->batch);
    return parts_compute(&(parts){make_filtered, &f, depthwise, {[3] = axes == 3 ? f.channels : 1}}, shape);
}

// The filters as [taps, channels, others], where `channels` is the axis after the window's.
static gnl_tensor *flatten(gnl_tensor *filters, const sliding *s, uint32_t channels) {
    uint32_t axes = s->window.axes;
    bool fits = axes == 3 ? filters->shape[3] % channels == 0 : filters->shape[axes] == channels;
    if (!fits || (axes == 1 && filters->shape[3] > 1))
        return GRAPH_FAIL(filters->graph, GNL_ERROR_ARGUMENT,
                          "filters of [%u, %u, %u, %u] do not suit a window of %u axes over %u channels",
                          filters->shape[0], filters->shape[1], filters->shape[2], filters->shape[3], axes,
                          s->channels);
    return gnl_reshape(filters, SHAPE(s->taps, channels, tensor_elements(filters) / s->taps / channels));
}

// `filters` is [taps, input channels, output channels].
static gnl_tensor *convolve(const sliding *s, gnl_tensor *filters) {
    if (!filters || !op_require(filters->graph, filters->shape[1] == s->channels,
                                "a convolution's filters must have as many input channels as its input"))
        return NULL;
    gnl_tensor *weights = gnl_reshape(filters, SHAPE(s->taps * s->channels, filters->shape[2]));
    return weights ? filter(s, weights, false, GNL_POOL_MAX) : NULL;
}

gnl_tensor *gnl_conv(gnl_tensor *filters, gnl_tensor *x, gnl_window window) {
    sliding s = {.x = x, .window = window};
    if (!recipe_takes_floats(__func__, filters) || !measure(__func__, &s, filters))
        return NULL;
    return convolve(&s, flatten(filters, &s, s.channels));
}

gnl_tensor *gnl_conv_transposed(gnl_tensor *filters, gnl_tensor *x, gnl_window window) {
    sliding s = {.x = x, .window = window, .transposed = true};
    if (!recipe_takes_floats(__func__, filters) || !measure(__func__, &s, filters))
        return NULL;
    uint32_t channels = window.axes == 3 ? MAX(filters->shape[3] / s.channels, 1) : filters->shape[window.axes];
    return convolve(&s, gnl_transpose(flatten(filters, &s, channels), 1, 2));
}

gnl_tensor *gnl_conv_depthwise(gnl_tensor *filters, gnl_tensor *x, gnl_window window) {
    sliding s = {.x = x, .window = window};
    if (!recipe_takes_floats(__func__, filters) || !measure(__func__, &s, filters) ||
        !(filters = flatten(filters, &s, 1)) ||
        !op_require(x->graph, filters->shape[2] == s.channels, "depthwise filters need a window for each channel"))
        return NULL;
    gnl_tensor *weights = gnl_transpose(filters, 1, 2);
    return weights ? filter(&s, weights, true, GNL_POOL_MAX) : NULL;
}

gnl_tensor *gnl_pool(gnl_tensor *x, gnl_pool_kind kind, gnl_window window) {
    sliding s = {.x = x, .window = window};
    if (!measure(__func__, &s, NULL) ||
        !op_require(x->graph, (unsigned)kind <= GNL_POOL_MEAN_INSIDE, "gnl_pool takes a gnl_pool_kind"))
        return NULL;
    return filter(&s, NULL, true, kind);
}

typedef struct columns_note {
    sliding sliding;
    tensor_type type;
    const gnl_tensor *result;
    uint32_t end; // of its nodes in the graph
} columns_note;

static gnl_tensor *make_columns(const void *user, box part) {
    const columns_note *note = user;
    recipe r = describe("im2col", &note->sliding, 1);
    r.type = note->type;
    r.shape = part.shape;
    r.note = note;
    recipe_add_first(&r, part);
    return recipe_node(&r);
}

gnl_tensor *window_columns(gnl_tensor *x, gnl_window window, tensor_type type) {
    sliding s = {.x = x, .window = window};
    if (!measure("gnl_im2col", &s, NULL))
        return NULL;
    columns_note *note = arena_alloc(&x->graph->memory, 1, sizeof *note);
    if (!note)
        return GRAPH_FAIL(x->graph, GNL_ERROR_MEMORY, "out of host memory");
    *note = (columns_note){.sliding = s, .type = type};
    tensor_shape shape = SHAPE(s.taps * s.channels, s.out[0], s.out[1], s.out[2]);
    uint32_t *last = &shape.sizes[MIN(window.axes + 1, 3)];
    *last = recipe_size(x->graph, (uint64_t)*last * s.batch);
    gnl_tensor *result = parts_compute(&(parts){.make = make_columns, .user = note}, shape);
    note->result = result;
    note->end = (uint32_t)x->graph->node_count;
    return result;
}

gnl_tensor *gnl_im2col(gnl_tensor *x, gnl_window window) {
    return window_columns(x, window, TENSOR_F32);
}

static const columns_note *note_of(const gnl_tensor *node) {
    const recipe *r = node ? recipe_of(node) : NULL;
    return r && strcmp(r->name, "im2col") == 0 ? r->note : NULL;
}

static const columns_note *find_columns(const gnl_tensor *root) {
    const gnl_graph *graph = root->graph;
    const columns_note *note = note_of(root);
    for (size_t i = graph->node_count; !note && !root->op && !root->external && i-- > 0;) {
        const gnl_tensor *node = graph->nodes[i];
        if (node->target && node->target->root == root && !(note = note_of(node->sources[0])))
            return NULL;
    }
    return note && note->result == root ? note : NULL;
}

gnl_tensor *window_product(const gnl_tensor *columns, gnl_tensor *b) {
    const gnl_tensor *root = columns->root;
    bool whole = tensor_is_even(columns, 0) && columns->type == root->type && columns->shape[0] == root->shape[0] &&
                 columns->shape[1] == tensor_rows(root) && tensor_rows(b) == b->shape[1];
    const columns_note *note = whole ? find_columns(root) : NULL;
    if (!note || !op_unchanged_since(root, note->end) || !op_unchanged_since(note->sliding.x, note->end) ||
        4 * (uint64_t)columns->shape[1] * b->shape[1] + 2 * (uint64_t)GPU_BINDING_ALIGNMENT >
            b->graph->caps.max_binding_bytes)
        return NULL;
    const sliding *s = &note->sliding;
    gnl_tensor *planes = convolve(s, gnl_reshape(b, SHAPE(s->taps, s->channels, b->shape[1])));
    planes = gnl_reshape(planes, SHAPE(columns->shape[1] / s->batch, b->shape[1], s->batch));
    return gnl_reshape(gnl_transpose(planes, 1, 2), SHAPE(columns->shape[1], b->shape[1]));
}
