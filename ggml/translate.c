#include "translate.h"

#include "base/numbers.h"
#include "buffer.h"
#include "ops/strided/gather/blocks.h"
#include "ops/strided/views.h"
#include "planes.h"
#include "translator.h"

#include <ggml-impl.h>

// What stands for a ggml tensor.
typedef struct stand_in {
    gnl_tensor *value; // of a temporary root: its latest contents, with no gaps
    // Handed out again, since ops share work only among users of the same gnl_tensor.
    gnl_tensor *view;
    const gnl_tensor *view_of; // the value that `view` shows
} stand_in;

struct translation {
    gnl_graph *graph;
    // Both are NULL when a node is only tried.
    const outline *outline;
    stand_in *stand_ins; // by number in the outline
};

gnl_graph *translation_graph(translation *t) {
    return t->graph;
}

// NULL unless the tensor lies in a temporary root.
static gnl_tensor **temporary_value(const translation *t, const struct ggml_tensor *tensor) {
    if (!t->stand_ins)
        return NULL;
    size_t root = outline_find(t->outline, root_of(tensor));
    return t->outline->notes[root].temporary ? &t->stand_ins[root].value : NULL;
}

// A node that is only tried has no memory, so each root pretends to be a buffer.
static gpu_range memory_of(const translation *t, const struct ggml_tensor *tensor) {
    const struct ggml_tensor *root = root_of(tensor);
    return t->stand_ins ? t->outline->notes[outline_find(t->outline, root)].memory
                        : (gpu_range){(gpu_buffer *)root, 0, buffer_tensor_bytes(root)};
}

static bool layout_of(const translation *t, const struct ggml_tensor *tensor, enum ggml_type as,
                      tensor_layout *layout) {
    static const struct {
        enum ggml_type theirs;
        tensor_type ours;
    } types[] = {{GGML_TYPE_F32, TENSOR_F32},
                 {GGML_TYPE_F16, TENSOR_F16},
                 {GGML_TYPE_BF16, TENSOR_BF16},
                 {GGML_TYPE_I32, TENSOR_I32}};
    if (tensor->op == GGML_OP_COUNT_EQUAL) { // one I64, as two words
        *layout = layout_dense(TENSOR_I32, SHAPE(2), 0);
        return true;
    }
    size_t found = 0;
    while (found < COUNT_OF(types) && types[found].theirs != as)
        found++;
    if (found == COUNT_OF(types) || ggml_is_empty(tensor) || ggml_nelements(tensor) > UINT32_MAX)
        return GRAPH_FAIL(t->graph, GNL_ERROR_UNSUPPORTED, "it has a %s tensor of %lld elements",
                          ggml_type_name(tensor->type), (long long)ggml_nelements(tensor)) != NULL;
    *layout = (tensor_layout){.type = types[found].ours, .offset = tensor->view_src ? tensor->view_offs : 0};
    for (int axis = 0; axis < 4; axis++) {
        layout->shape.sizes[axis] = (uint32_t)tensor->ne[axis];
        layout->strides[axis] = tensor->nb[axis];
    }
    return true;
}

static gnl_tensor *make_view(const translation *t, const struct ggml_tensor *tensor, tensor_layout layout) {
    gnl_tensor **value = temporary_value(t, tensor);
    if (!value) {
        gpu_range memory = memory_of(t, tensor);
        layout.offset += memory.offset;
        return graph_external_as(t->graph, memory.buffer, memory.offset + memory.bytes, layout);
    }
    gnl_tensor *view = graph_view_as(*value, layout);
    return view && tensors_coincide(view, *value) ? *value : view; // only the value itself fuses
}

static gnl_tensor *translate_as(translation *t, const struct ggml_tensor *tensor, enum ggml_type type) {
    tensor_layout layout;
    if (!layout_of(t, tensor, type, &layout))
        return NULL;
    if (!t->stand_ins)
        return make_view(t, tensor, layout);
    stand_in *known = &t->stand_ins[outline_find(t->outline, tensor)];
    gnl_tensor **value = temporary_value(t, tensor);
    if (!known->view || (value && known->view_of != *value)) {
        known->view = make_view(t, tensor, layout);
        known->view_of = value ? *value : NULL;
    }
    return known->view;
}

static gnl_tensor *decode_source(translation *t, const struct ggml_tensor *source, planes layout) {
    uint32_t block_bytes = layout.format->block_bytes;
    uint64_t offset = source->view_src ? source->view_offs : 0;
    block_window window = {.shape = SHAPE((uint32_t)source->ne[0]), .first = offset / block_bytes};
    bool whole_blocks = offset % block_bytes == 0 && source->nb[0] == block_bytes;
    for (int axis = 1; axis < 4; axis++) {
        window.shape.sizes[axis] = (uint32_t)source->ne[axis];
        window.strides[axis - 1] = source->nb[axis] / block_bytes;
        whole_blocks &= source->nb[axis] % block_bytes == 0;
    }
    if (!whole_blocks || ggml_is_empty(source) || MAX(layout.values, (uint64_t)ggml_nelements(source)) > UINT32_MAX)
        return GRAPH_FAIL(t->graph, GNL_ERROR_UNSUPPORTED, "its %s tensor is empty, huge, or cuts through blocks",
                          layout.format->name);
    tensor_shape blocks = SHAPE(layout.format->block_values, (uint32_t)(layout.values / layout.format->block_values));
    return op_decode_window(graph_weights(t->graph, layout.format, blocks, memory_of(t, source)), window);
}

gnl_tensor *translate_source(translation *t, const struct ggml_tensor *source) {
    if (!source)
        return NULL;
    planes layout = planes_of(root_of(source));
    return layout.format ? decode_source(t, source, layout) : translate_as(t, source, source->type);
}

gnl_tensor *translate_indices(translation *t, const struct ggml_tensor *source) {
    if (source->type != GGML_TYPE_I32 && source->type != GGML_TYPE_I64)
        return GRAPH_FAIL(t->graph, GNL_ERROR_UNSUPPORTED, "its indices are %s", ggml_type_name(source->type));
    return translate_as(t, source, GGML_TYPE_I32);
}

gnl_tensor *translate_weights(translation *t, const struct ggml_tensor *source) {
    const quant_format *format = quant_find(ggml_type_name(source->type));
    uint64_t offset = source->view_src ? source->view_offs : 0, values = (uint64_t)ggml_nelements(source);
    if (!format || !ggml_is_contiguous(source) || values == 0 || values > UINT32_MAX || offset % 16 ||
        source->ne[0] % quant_piece_values(format) || root_of(source)->op != GGML_OP_NONE ||
        quant_gpu_bytes(format, values) + 2 * (uint64_t)GPU_BINDING_ALIGNMENT > t->graph->caps.max_binding_bytes)
        return NULL;
    if (ggml_is_quantized(source->type) && (offset || planes_of(root_of(source)).values != values))
        return NULL;
    gpu_range memory = memory_of(t, source);
    return graph_weights(t->graph, format, SHAPE((uint32_t)source->ne[0], (uint32_t)ggml_nrows(source)),
                         (gpu_range){memory.buffer, memory.offset + offset, memory.bytes - offset});
}

gnl_tensor *translate_target(translation *t, const struct ggml_tensor *node) {
    gnl_tensor **value = temporary_value(t, node);
    tensor_layout layout;
    if (value && !*value && layout_of(t, node, node->type, &layout))
        *value = graph_scratch(t->graph, layout.type, layout.shape);
    return translate_as(t, node, node->type);
}

static translator *find_translator(const struct ggml_tensor *node) {
    const char *name = ggml_op_desc(node);
    for (const translation_rule *const *list = translation_rules; *list; list++)
        for (const translation_rule *rule = *list; rule->op; rule++)
            if (strcmp(rule->op, name) == 0)
                return rule->translate;
    return NULL;
}

// True when `value` is new memory that has the layout of the node's whole root.
static bool can_replace_root(const gnl_tensor *value, uint32_t first_new, const struct ggml_tensor *node,
                             tensor_type type) {
    return value->root->id >= first_new && !value->root->external && value->type == type && tensor_is_even(value, 0) &&
           tensor_span_bytes(value) == tensor_span_bytes(value->root) && ggml_is_contiguous(node) &&
           ggml_nbytes(node) == ggml_nbytes(root_of(node)) && tensor_span_bytes(value) == ggml_nbytes(node);
}

// Attention asks for GGML_PREC_F32 only of its sums, which gunnel always gives.
static bool may_round(const struct ggml_tensor *node) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT)
        return true;
    enum { OF_SUMS = 0, OF_SECOND_OPERAND = 3 };
    bool precise = node->op == GGML_OP_MUL_MAT &&
                   (node->op_params[OF_SUMS] == GGML_PREC_F32 || node->op_params[OF_SECOND_OPERAND] == GGML_PREC_F32);
    return node->src[0] && node->src[0]->type == GGML_TYPE_F16 && !precise;
}

static void translate_node(translation *t, const struct ggml_tensor *node) {
    translator *translate = find_translator(node);
    uint32_t first_new = t->graph->root_count;
    t->graph->rounds_to_halves = may_round(node);
    gnl_tensor *value = translate ? translate(t, node) : NULL;
    tensor_layout layout;
    if (!value) {
        (void)GRAPH_FAIL(t->graph, GNL_ERROR_UNSUPPORTED, "gunnel has no such operation on these tensors");
    } else if (tensor_has_elements(value) && layout_of(t, node, node->type, &layout)) {
        // Replacing also serves an operation in place, which then fuses like any other.
        gnl_tensor **temporary = temporary_value(t, node);
        if (temporary && can_replace_root(value, first_new, node, layout.type)) {
            *temporary = value;
            return;
        }
        gnl_tensor *target = translate_target(t, node);
        if (target && tensor_is_even(target, 0))
            target = gnl_reshape(target, tensor_shape_of(value));
        gnl_copy(target, value);
    }
}

void translate_graph(gnl_graph *graph, const struct ggml_cgraph *nodes, const outline *o) {
    graph->halves_overflow = true;
    translation t = {graph, o, arena_alloc(&graph->memory, o->count, sizeof *t.stand_ins)};
    if (!t.stand_ins)
        (void)FAIL_MEMORY(&graph->error);
    for (int i = 0; i < nodes->n_nodes && graph->error.status == GNL_OK; i++) {
        const struct ggml_tensor *node = nodes->nodes[i];
        if (!o->notes[outline_find(o, node)].position)
            continue;
        translate_node(&t, node);
        if (graph->error.status != GNL_OK)
            error_set(&graph->error, graph->error.status, "cannot run %s '%s': %s", ggml_op_desc(node), node->name,
                      graph->error.message);
    }
}

// Alignment may add to either end of a binding.
static void check_size(gnl_graph *graph, const gnl_tensor *tensor) {
    if (tensor && (tensor_span_bytes(tensor) + GPU_BINDING_ALIGNMENT > graph->caps.max_binding_bytes ||
                   tensor_span_bytes(tensor->root) > graph->caps.max_buffer_bytes))
        (void)GRAPH_FAIL(graph, GNL_ERROR_LIMIT, "%s is past this device's limit for a binding or a buffer",
                         TENSOR_TEXT(tensor));
}

bool translate_supports(const gpu_caps *caps, const struct ggml_tensor *node, gnl_error *why) {
    gnl_graph graph = {.caps = *caps, .halves_overflow = true, .shares_shaders = true};
    if (!node->view_src && buffer_tensor_bytes(node) > caps->max_buffer_bytes)
        (void)GRAPH_FAIL(&graph, GNL_ERROR_LIMIT, "its result is past this device's limit for a buffer");
    else if (node_has_work(node))
        translate_node(&(translation){.graph = &graph}, node);
    for (size_t i = 0; i < graph.node_count; i++) {
        check_size(&graph, graph.nodes[i]->target ? graph.nodes[i]->target : graph.nodes[i]);
        for (int s = 0; s < TENSOR_MAX_SOURCES; s++)
            check_size(&graph, graph.nodes[i]->sources[s]);
    }
    *why = graph.error;
    graph_free(&graph);
    return why->status == GNL_OK;
}
