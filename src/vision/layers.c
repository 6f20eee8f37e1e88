#include "vision/layers.h"

#include "base/numbers.h"

#include <math.h>

enum { MAX_PATCH_SIZE = 64, MAX_WIDTH = 16384 };

const checkpoint_tensor *vision_find_ending(const checkpoint *source, const char *ending) {
    for (size_t i = 0, length = strlen(ending); i < checkpoint_tensor_count(source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(source, i);
        if (strlen(tensor->name) >= length && strcmp(tensor->name + strlen(tensor->name) - length, ending) == 0)
            return tensor;
    }
    return NULL;
}

void vision_find_body(nn_loader *l, const char *ending) {
    const checkpoint_tensor *tensor = nn_is_gguf(l) ? NULL : vision_find_ending(l->source, ending);
    size_t length = tensor ? strlen(tensor->name) - strlen(ending) : 0;
    char *body = tensor ? nn_allocate(l, length + 1, 1) : NULL;
    l->body = body ? memcpy(body, tensor->name, length) : NULL;
}

bool vision_load_sizes(nn_loader *l, vision_encoder *e, nn_name layers, nn_name heads, nn_name merge) {
    e->width = nn_size(l, VISION_SETTING("embedding_length", "hidden_size"), NN_REQUIRED);
    e->layer_count = nn_layer_count(l, layers);
    e->info.patch_size = nn_size(l, VISION_SETTING("patch_size", "patch_size"), NN_REQUIRED);
    e->info.merge = nn_size(l, merge, NN_REQUIRED);
    if (e->info.patch_size > MAX_PATCH_SIZE || e->info.merge > VISION_MAX_MERGE || e->width > MAX_WIDTH)
        LOADER_FAIL(l, GNL_ERROR_LIMIT,
                    "the picture encoder is past the limits of %d pixels to a patch's side, %d patches to a token's "
                    "side and a width of %d; download or convert the model again",
                    MAX_PATCH_SIZE, VISION_MAX_MERGE, MAX_WIDTH);
    e->layout = (patch_layout){.pixels = e->info.patch_size * e->info.patch_size, .frames = 1};
    e->epsilon = (float)nn_real(l, VISION_SETTING("attention.layer_norm_epsilon", "layer_norm_eps"), 1e-6);
    nn_attention_desc *a = &e->attention;
    a->heads = a->key_heads = nn_size(l, heads, NN_REQUIRED);
    a->head_size = nn_size(l, VISION_SETTING("attention.key_length", "head_dim"), e->width / a->heads);
    nn_check_head_size(l, a->head_size);
    a->scale = 1 / sqrtf((float)a->head_size);
    a->epsilon = e->epsilon;
    if (a->heads > MAX_WIDTH / MAX(a->head_size, 1))
        LOADER_FAIL(l, GNL_ERROR_FORMAT, "the picture encoder has %u heads; download or convert the model again",
                    a->heads);
    return !nn_failed(l);
}

// It may be one number for all channels.
static double of_channel(const nn_loader *l, const char *name, size_t channel, double fallback) {
    const meta_value *setting = checkpoint_image_setting(l->source, name);
    if (!setting)
        return fallback;
    meta_value value = setting->kind == META_ARRAY && setting->count == 3 ? meta_item(setting, channel) : *setting;
    return value.kind == META_INTEGER || value.kind == META_REAL ? value.real : (double)NAN;
}

static bool is_turned_off(const nn_loader *l, const char *name) {
    const meta_value *setting = checkpoint_image_setting(l->source, name);
    return setting && setting->kind == META_BOOL && !setting->integer;
}

void vision_load_levels(nn_loader *l, vision_encoder *e, float mean, float deviation) {
    bool plain = is_turned_off(l, "do_normalize");
    for (size_t channel = 0; channel < 3; channel++) {
        double unit = is_turned_off(l, "do_rescale") ? 1 : of_channel(l, "rescale_factor", channel, 1.0 / 255);
        double middle = plain ? 0 : of_channel(l, "image_mean", channel, mean);
        double spread = plain ? 1 : of_channel(l, "image_std", channel, deviation);
        if (!(fabs(middle) < 1e6 && spread > 1e-6 && unit > 0 && unit < 1e6)) {
            LOADER_FAIL(l, GNL_ERROR_FORMAT,
                        "the model's image_mean, image_std or rescale_factor is not valid; download or convert the "
                        "model again");
            return;
        }
        e->layout.scale[channel] = (float)(unit / spread);
        e->layout.offset[channel] = (float)(-middle / spread);
    }
}

const nn_matrix *vision_load_patch_weights(nn_loader *l, const vision_encoder *e, nn_name name,
                                           const uint64_t shape[4]) {
    uint32_t values = patch_values(&e->layout), columns = ROUND_UP(values, 8);
    nn_upload upload = nn_expect_shaped(l, name, "", columns, e->width, shape);
    upload.columns = values;
    const nn_matrix *matrix = nn_reserve(l, upload.format, columns, e->width);
    nn_queue_into(l, upload, matrix, 0);
    l->widest = MAX(l->widest, columns);
    return matrix;
}

void vision_load_axis_tables(nn_loader *l, vision_encoder *e, nn_name name, unsigned axis) {
    const checkpoint_tensor *table = nn_find(l, name, "");
    e->most_patches = e->table_side = table ? (uint32_t)MIN(MAX(table->shape[axis], 1), NN_MAX_SIZE) : 1;
    uint64_t shape[4] = {e->width, 2, 2, 1};
    shape[axis] = e->table_side;
    nn_upload upload = nn_expect_shaped(l, name, "", e->width, 2 * e->table_side, shape);
    e->positions = nn_reserve(l, upload.format, e->width, upload.rows);
    nn_queue_into(l, upload, e->positions, 0);
    e->tap_count = 2;
}

const nn_matrix *vision_load_gemma4_projection(nn_loader *l, const vision_encoder *e) {
    nn_name name = NAME("mm.input_projection", "model.embed_vision.embedding_projection");
    vision_find_body(l, "embed_vision.embedding_projection.weight");
    if (!nn_is_gguf(l) && !l->body)
        name.hugging_face = "model.embed_vision.multimodal_embedder.embedding_projection";
    vision_check_output(l, e, nn_rows_of(l, name));
    return nn_load_matrix(l, name, e->width, e->text_width);
}

void vision_check_output(nn_loader *l, const vision_encoder *e, uint32_t rows) {
    if (rows > 1 && rows != e->text_width)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the picture encoder is for a model of width %u, and this one's is %u; use the model's own mmproj "
                    "file",
                    rows, e->text_width);
}

static nn_linear load_inputs(nn_loader *l, const vision_encoder *e, const vit_names *names) {
    uint32_t rows = e->attention.heads * e->attention.head_size;
    nn_output_desc outputs[3];
    for (uint32_t i = 0; i < COUNT_OF(outputs); i++)
        outputs[i] = (nn_output_desc){.name = names->inputs[names->fused ? 0 : i],
                                      .rows = rows,
                                      .pairing = i == VISION_VALUES ? (nn_pairing){0} : nn_pairing_of(&e->attention),
                                      .first_row = names->fused ? i * rows : 0,
                                      .fused_rows = names->fused ? 3 * rows : 0};
    return nn_load_joined(l, e->width, outputs, COUNT_OF(outputs));
}

const vit_layer *vit_load_layers(nn_loader *l, const vision_encoder *e, vit_names names) {
    vit_layer *layers = nn_allocate(l, e->layer_count, sizeof *layers);
    l->layer = 0;
    // Early mmproj files have these two the wrong way round.
    if (nn_is_gguf(l) && nn_rows_of(l, names.down) != e->width) {
        const nn_name up = names.down;
        names.down = names.up;
        names.up = up;
    }
    for (; layers && l->layer < e->layer_count; l->layer++) {
        vit_layer *w = &layers[l->layer];
        uint32_t hidden = nn_rows_of(l, names.up);
        w->attention_norm = nn_load_layer_norm(l, names.attention_norm, e->width, e->epsilon);
        w->attention = (nn_attention_weights){.desc = e->attention, .inputs = load_inputs(l, e, &names)};
        w->attention.output = nn_load_linear(l, names.output, e->attention.heads * e->attention.head_size, e->width);
        w->feed_forward_norm = nn_load_layer_norm(l, names.feed_forward_norm, e->width, e->epsilon);
        w->up = nn_load_linear(l, names.up, e->width, hidden);
        w->down = nn_load_linear(l, names.down, hidden, e->width);
    }
    l->layer = 0;
    return layers;
}

static const vit_layer *layer_of(const vision_encoder *e, uint32_t layer) {
    return *(const vit_layer *const *)e->weights + layer;
}

void vit_begin_layer(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor **heads) {
    const vit_layer *w = layer_of(e, layer);
    nn_apply_joined(b, &w->attention.inputs, nn_layer_norm(b, &w->attention_norm, x), heads);
    nn_prepare_heads(b, &w->attention, &heads[VISION_QUERIES], &heads[VISION_KEYS], &heads[VISION_VALUES]);
}

gnl_tensor *vit_end_layer(nn_builder *b, const vision_encoder *e, uint32_t layer, gnl_tensor *x, gnl_tensor *mixed) {
    const vit_layer *w = layer_of(e, layer);
    x = gnl_add(x, nn_apply(b, &w->attention.output, mixed));
    gnl_tensor *hidden = gnl_gelu_tanh(nn_apply(b, &w->up, nn_layer_norm(b, &w->feed_forward_norm, x)));
    return gnl_add(x, nn_apply(b, &w->down, hidden));
}

gnl_tensor *vision_side_by_side(const vision_encoder *e, gnl_tensor *x) {
    gnl_tensor *view = x ? graph_view(x) : NULL;
    if (!view)
        return NULL;
    view->shape[0] *= vision_patches_per_row(e);
    view->shape[1] /= vision_patches_per_row(e);
    view->stride[1] = view->shape[0];
    view->batched = true;
    return view;
}

gnl_tensor *vision_mean_of_squares(const vision_encoder *e, gnl_tensor *x) {
    gnl_tensor *squares = vision_side_by_side(e, x), *sum = gnl_slice(squares, 0, 0, e->width);
    for (uint32_t i = 1; i < vision_patches_per_row(e); i++)
        sum = gnl_add(sum, gnl_slice(squares, 0, i * e->width, e->width));
    return gnl_scale(sum, 1 / (float)vision_patches_per_row(e));
}
