// The graphs of a pass: one for each step of the encoder, and each slice.
#include "base/array.h"
#include "ops/elementwise.h"
#include "vision/pass.h"

typedef enum stage_kind { EMBED, BEGIN_LAYER, END_LAYER, MERGE } stage_kind;

typedef struct stage {
    const vision_pass *pass;
    const vision_encoder *e;
    nn_builder b;
    uint32_t slice, patches; // of a slice
    gnl_tensor *inputs;
} stage;

static gnl_tensor *slice_of(const stage *s, pass_buffer buffer, tensor_type type, uint32_t rows) {
    gpu_range range = s->pass->buffers[buffer];
    range.bytes /= s->pass->capacity / s->pass->slice_rows;
    range.offset = s->slice * range.bytes;
    uint32_t columns = (uint32_t)(range.bytes / rows / tensor_type_bytes(type));
    return tensor_as_batch(graph_external(s->b.graph, type, SHAPE(columns, rows), range));
}

static gnl_tensor *input(const stage *s, uint32_t field) {
    uint32_t all = s->pass->capacity * vision_patches_per_row(s->e);
    return tensor_as_batch(gnl_slice(s->inputs, 1, field * all + s->slice * s->patches, s->patches));
}

static gnl_tensor *project(nn_builder *b, const vision_encoder *e, gnl_tensor *patches) {
    gnl_tensor *sum = nn_matmul(b, e->patch_weights[0], patches);
    if (e->patch_weights[1])
        sum = gnl_add(nn_matmul(b, e->patch_weights[1], patches), sum);
    return e->patch_bias ? gnl_add(sum, nn_vector(b, e->patch_bias)) : sum;
}

static void embed(stage *s, gnl_tensor *x) {
    const vision_encoder *e = s->e;
    gnl_tensor *patches = op_patches(slice_of(s, PASS_PIXELS, TENSOR_U32, s->patches), e->layout);
    gnl_tensor *sum = (e->kind->project ? e->kind->project : project)(&s->b, e, patches);
    for (uint32_t i = 0; i < e->tap_count; i++) {
        gnl_tensor *position = nn_look_up(&s->b, e->positions, input(s, INPUT_TAP_IDS + i));
        sum = gnl_add(gnl_mul(position, op_as_bits(input(s, INPUT_TAP_WEIGHTS + i))), sum);
    }
    gnl_copy(x, sum);
}

static void begin_layer(stage *s, uint32_t layer, gnl_tensor *x) {
    const nn_attention_desc *a = &s->e->attention;
    gnl_tensor *heads[NN_MAX_OUTPUTS] = {0};
    s->b.positions = input(s, INPUT_ZEROS);
    s->b.places = input(s, INPUT_PLACES);
    s->e->kind->begin_layer(&s->b, s->e, layer, x, heads);
    op_copy_heads(slice_of(s, PASS_QUERIES, TENSOR_F32, s->patches), heads[VISION_QUERIES], a->heads);
    op_copy_heads(slice_of(s, PASS_KEYS, TENSOR_F16, s->patches), heads[VISION_KEYS], a->key_heads);
    op_copy_heads(slice_of(s, PASS_VALUES, TENSOR_F16, s->patches), heads[VISION_VALUES], a->key_heads);
}

static void end_layer(stage *s, uint32_t layer, gnl_tensor *x) {
    const vision_encoder *e = s->e;
    const nn_attention_desc *a = &e->attention;
    uint32_t size = vision_stored_head_size(e);
    const tensor_shape all = SHAPE(a->key_heads * size, s->pass->capacity * vision_patches_per_row(e));
    gnl_tensor *keys = graph_external(s->b.graph, TENSOR_F16, all, s->pass->buffers[PASS_KEYS]);
    gnl_tensor *values = graph_external(s->b.graph, TENSOR_F16, all, s->pass->buffers[PASS_VALUES]);
    gnl_tensor *mixed =
        op_attention(slice_of(s, PASS_QUERIES, TENSOR_F32, s->patches), keys, values, input(s, INPUT_RANGES),
                     (attention_desc){.head_size = size, .scale = a->scale, .ranges = true});
    if (size != a->head_size)
        mixed = op_copy_heads(nn_scratch_like(&s->b, mixed, a->heads * a->head_size), mixed, a->heads);
    gnl_copy(x, e->kind->end_layer(&s->b, e, layer, x, mixed));
}

static void merge(stage *s, uint32_t output, gnl_tensor *x) {
    gnl_tensor *outputs = slice_of(s, PASS_OUTPUTS, TENSOR_F32, s->pass->slice_rows);
    // A replay counts this plan's rows in squares, so what is done to each patch is done to all.
    if (x)
        x->batched = false;
    gnl_copy(gnl_slice(outputs, 0, output * s->e->text_width, s->e->text_width),
             s->e->kind->merge(&s->b, s->e, output, x));
}

static void build_graph(const vision_pass *pass, stage_kind kind, uint32_t index, uint32_t slice, gnl_graph *graph) {
    const gpu_range inputs = pass->buffers[PASS_INPUTS];
    stage s = {.pass = pass,
               .e = pass->encoder,
               .b = {.graph = graph},
               .slice = slice,
               .patches = pass->slice_rows * vision_patches_per_row(pass->encoder),
               .inputs = graph_external(graph, TENSOR_U32, SHAPE(1, (uint32_t)inputs.bytes / 4), inputs)};
    gnl_tensor *x = slice_of(&s, PASS_X, TENSOR_F32, s.patches);
    if (kind == EMBED)
        embed(&s, x);
    else if (kind == BEGIN_LAYER)
        begin_layer(&s, index, x);
    else if (kind == END_LAYER)
        end_layer(&s, index, x);
    else
        merge(&s, index, x);
}

static bool add_stages(vision_pass *pass, stage_kind kind, uint32_t index, gnl_error *error) {
    for (uint32_t slice = 0; slice < pass->capacity / pass->slice_rows; slice++) {
        if (!ARRAY_RESERVE(pass->stages, pass->stage_capacity, pass->stage_count + 1))
            return FAIL_MEMORY(error);
        gnl_graph graph = {.caps = pass->encoder->declared.caps, .store = &pass->temporaries};
        build_graph(pass, kind, index, slice, &graph);
        plan *made = plan_create(pass->device, &graph, error);
        graph_free(&graph);
        if (!made)
            return false;
        pass->stages[pass->stage_count++] = (struct pass_stage){made, slice * pass->slice_rows, kind == MERGE};
    }
    return true;
}

bool vision_build_stages(vision_pass *pass, gnl_error *error) {
    const vision_encoder *e = pass->encoder;
    bool built = add_stages(pass, EMBED, 0, error) && (e->layer_count || add_stages(pass, MERGE, 0, error));
    for (uint32_t layer = 0; built && layer < e->layer_count; layer++) {
        built = add_stages(pass, BEGIN_LAYER, layer, error) && add_stages(pass, END_LAYER, layer, error);
        for (uint32_t output = 0; built && output < e->output_count; output++)
            built = e->output_layers[output] != layer || add_stages(pass, MERGE, output, error);
    }
    return built;
}
