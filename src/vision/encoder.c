// Finds a checkpoint's kind of encoder, and checks that it suits the decoder.
#include "vision/encoder.h"

#include "base/numbers.h"
#include "nn/upload.h"
#include "vision/layers.h"

#include <stdlib.h>

extern const vision_kind smolvlm_vision;
extern const vision_kind gemma3_vision;
extern const vision_kind qwen3_vision;
extern const vision_kind gemma4_vision;
extern const vision_kind gemma4_unified_vision;

static const vision_kind *const kinds[] = {&smolvlm_vision, &gemma3_vision, &qwen3_vision, &gemma4_vision,
                                           &gemma4_unified_vision};

static span projector_type(const checkpoint *source) {
    const meta_value *type = checkpoint_meta(source, "clip.vision.projector_type");
    type = type ? type : checkpoint_meta(source, "clip.projector_type");
    return type && type->kind == META_STRING ? type->string : (span){"", 0};
}

static bool is_in(const checkpoint *source, const vision_kind *kind) {
    return checkpoint_kind_of(source) == CHECKPOINT_GGUF ? span_is(projector_type(source), kind->projector_type)
                                                         : vision_find_ending(source, kind->first_tensor) != NULL;
}

static const vision_kind *find_kind(const checkpoint *source, const char *architecture) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t a = 0; a < COUNT_OF(kinds[i]->architectures) && kinds[i]->architectures[a]; a++)
            if (strcmp(kinds[i]->architectures[a], architecture) == 0 && is_in(source, kinds[i]))
                return kinds[i];
    return NULL;
}

bool vision_is_in_folder(const checkpoint *source, const char *architecture) {
    return checkpoint_kind_of(source) == CHECKPOINT_HUGGING_FACE && find_kind(source, architecture);
}

static void refuse_kind(nn_loader *l, const char *architecture) {
    span type = projector_type(l->source);
    if (!type.length)
        LOADER_FAIL(l, GNL_ERROR_FORMAT, "the file holds no picture encoder; name the model's mmproj file");
    else
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "a picture encoder of type \"%.*s\" is not supported with a %s model; use the model's own mmproj "
                    "file, of SmolVLM, Gemma 3 or 4, Qwen3-VL or Qwen3.5",
                    (int)MIN(type.length, 40), type.data, architecture);
}

// An mmproj may hold an encoder of sound too, and a folder's SigLIP a head that pools.
static bool is_of_pictures(const nn_loader *l, const char *body, const char *name) {
    if (nn_is_gguf(l))
        return strncmp(name, "v.", 2) == 0;
    return *body && strncmp(name, body, strlen(body)) == 0 && !strstr(name, ".head.");
}

// Puts the uploads in the order of their bytes. A weight that nothing reads marks a variant of the encoder.
static void check_all_used(nn_loader *l, const char *body) {
    nn_sort_uploads(l);
    for (size_t i = 0; i < checkpoint_tensor_count(l->source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(l->source, i);
        if (!nn_is_uploaded(l, tensor) && is_of_pictures(l, body, tensor->name))
            LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                        "the picture encoder has a tensor %s, which its settings do not use; this variant is not "
                        "supported",
                        tensor->name);
    }
}

static const char *copy_string(nn_loader *l, const char *string) {
    char *copy = nn_allocate(l, strlen(string) + 1, 1);
    return copy ? memcpy(copy, string, strlen(string) + 1) : NULL;
}

static void copy_sources(vision_encoder *e) {
    nn_loader *l = &e->declared;
    for (nn_upload *upload = l->uploads; upload < l->uploads + l->upload_count; upload++) {
        checkpoint_tensor *copy = nn_allocate(l, 1, sizeof *copy);
        if (!copy)
            return;
        *copy = *upload->source;
        copy->name = copy_string(l, copy->name);
        copy->type = upload->format->name;
        copy->file = copy_string(l, copy->file);
        upload->source = copy;
        e->info.file_bytes += nn_upload_bytes(upload);
    }
    for (size_t i = 0; i < l->range_count; i++)
        e->info.weight_bytes += l->ranges[i]->bytes;
    l->source = NULL;
}

// Attention binds all keys of a view. Everything else is bound a slice at a time.
static uint32_t most_rows(const vision_encoder *e) {
    const gpu_caps *caps = &e->declared.caps;
    uint64_t patches = vision_patches_per_row(e), head = vision_stored_head_size(e);
    uint64_t key_bytes = patches * e->attention.key_heads * head * sizeof(uint16_t);
    uint64_t floats = MAX(patches * MAX(e->width, e->attention.heads * head), vision_row_width(e));
    uint32_t rows = VISION_MAX_PATCHES;
    while (rows && (rows * patches > VISION_MAX_PATCHES || rows * key_bytes > caps->max_binding_bytes ||
                    rows * floats * sizeof(float) > caps->max_buffer_bytes))
        rows /= 2;
    return rows;
}

static void load(vision_encoder *e, vision_host host) {
    nn_loader *l = &e->declared;
    if (!e->kind) {
        refuse_kind(l, host.declared->architecture);
        return;
    }
    l->defaults = e->kind->defaults;
    vision_find_body(l, e->kind->first_tensor);
    const char *body = l->body;
    e->kind->load(l, e);
    if (e->output_count > 1 + host.shape->deep_layers)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the picture encoder has DeepStack layers that this model does not take; use the model's own "
                    "mmproj file");
    if (!nn_failed(l))
        check_all_used(l, body);
    if (nn_failed(l))
        return;
    copy_sources(e);
    e->output_layers[0] = e->layer_count - 1;
    e->info.most_rows = most_rows(e);
}

// Pictures suffer from coarser weights than q8_0.
vision_encoder *vision_declare(const checkpoint *source, vision_host host, gnl_error *error) {
    vision_encoder *e = calloc(1, sizeof *e);
    if (!e) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *e = (vision_encoder){.kind = find_kind(source, host.declared->architecture),
                          .declared = {.source = source,
                                       .architecture = "clip",
                                       .caps = host.declared->caps,
                                       .quantize_to = host.declared->quantize_to ? quant_find("Q8_0") : NULL},
                          .text_width = host.shape->width,
                          .output_count = 1};
    load(e, host);
    if (!nn_failed(&e->declared))
        return e;
    error_set(error, e->declared.error.status, "%s", e->declared.error.message);
    vision_encoder_free(e);
    return NULL;
}

void vision_encoder_free(vision_encoder *e) {
    if (e)
        nn_loader_free(&e->declared);
    free(e);
}

bool vision_check_view(const vision_encoder *e, uint32_t width, uint32_t height, gnl_error *error) {
    const vision_info *info = &e->info;
    uint32_t step = info->patch_size * info->merge;
    if (info->side && (width != info->side || height != info->side))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the model takes views of %u x %u pixels, not %u x %u; resize it",
                    info->side, info->side, width, height);
    if (!info->side && (!width || !height || width % step || height % step))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the model takes views whose sides are multiples of %u pixels, not %u x %u; resize it", step, width,
                    height);
    if (e->most_patches && MAX(width, height) / info->patch_size > e->most_patches)
        return FAIL(error, GNL_ERROR_LIMIT, "a picture of %u x %u pixels is longer than the model takes; crop it",
                    width, height);
    return (uint64_t)(width / step) * (height / step) <= info->most_rows ||
           FAIL(
               error, GNL_ERROR_LIMIT,
               "a picture of %u x %u pixels takes more than the %u tokens that this device can encode; make it smaller",
               width, height, info->most_rows);
}
