// ggml's buffers, each of which is one WebGPU buffer.
#include "buffer.h"

#include "base/array.h"
#include "base/numbers.h"
#include "card.h"

#include <ggml-impl.h>
#include <stdlib.h>

typedef struct storage {
    card *card;
    gpu_buffer *buffer;
    bool blank;              // still the zeros that it began as
    planes_access *repacked; // its quantized tensors, whose planes do not clear to the same bytes
    size_t repacked_count, repacked_capacity;
} storage;

// ggml wants addresses, and never follows them.
static void *buffer_base(ggml_backend_buffer_t buffer) {
    (void)buffer;
    return (void *)(uintptr_t)GPU_BINDING_ALIGNMENT; // NOLINT(performance-no-int-to-ptr)
}

uint64_t buffer_tensor_bytes(const struct ggml_tensor *root) {
    planes layout = planes_of(root);
    return ROUND_UP(layout.format ? quant_gpu_bytes(layout.format, layout.values) : ggml_nbytes(root), 16);
}

gpu_range buffer_root_memory(const struct ggml_tensor *tensor) {
    const struct ggml_tensor *root = root_of(tensor);
    if (!root->buffer || root->buffer->iface.get_base != buffer_base)
        return (gpu_range){0};
    storage *s = root->buffer->context;
    s->blank = false;
    return (gpu_range){s->buffer, (uintptr_t)root->data - GPU_BINDING_ALIGNMENT, buffer_tensor_bytes(root)};
}

// The tensor's root, and the tensor's place in it.
static planes_access open_tensor(const struct ggml_tensor *tensor, size_t *offset) {
    card *c = ((storage *)root_of(tensor)->buffer->context)->card;
    *offset += (uintptr_t)tensor->data - (uintptr_t)root_of(tensor)->data;
    return (planes_access){planes_of(root_of(tensor)), buffer_root_memory(tensor), &c->transfer,
                           &c->unpackers[tensor->type]};
}

static void buffer_set(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data, size_t offset,
                       size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    planes_access root = open_tensor(tensor, &offset);
    if (!planes_write(&root, offset, data, size, &error))
        card_fail(c, &error);
    pthread_mutex_unlock(&c->lock);
}

static void buffer_get(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data, size_t offset,
                       size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    planes_access root = open_tensor(tensor, &offset);
    if (!planes_read(&root, offset, data, size, &error)) {
        card_fail(c, &error);
        memset(data, 0xff, size); // NaN, so that no one takes it for a result
    }
    pthread_mutex_unlock(&c->lock);
}

static void buffer_memset(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value, size_t offset,
                          size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    planes_access root = open_tensor(tensor, &offset);
    if (!planes_fill(&root, offset, value, size, &error))
        card_fail(c, &error);
    pthread_mutex_unlock(&c->lock);
}

static void buffer_clear(ggml_backend_buffer_t buffer, uint8_t value) {
    storage *s = buffer->context;
    gnl_error error;
    pthread_mutex_lock(&s->card->lock);
    planes_access whole = {.memory = {s->buffer, 0, buffer->size}, .transfer = &s->card->transfer};
    bool fine = (s->blank && value == 0) || planes_fill(&whole, 0, value, buffer->size, &error);
    s->blank &= value == 0;
    for (const planes_access *root = s->repacked; fine && root < s->repacked + s->repacked_count; root++)
        fine = planes_fill(root, 0, value, quant_file_bytes(root->layout.format, root->layout.values), &error);
    if (!fine)
        card_fail(s->card, &error);
    pthread_mutex_unlock(&s->card->lock);
}

static enum ggml_status buffer_add_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor) {
    storage *s = buffer->context;
    if (tensor->view_src || ggml_is_empty(tensor) || !planes_of(tensor).format)
        return GGML_STATUS_SUCCESS;
    if (!ARRAY_RESERVE(s->repacked, s->repacked_capacity, s->repacked_count + 1))
        return GGML_STATUS_ALLOC_FAILED;
    s->repacked[s->repacked_count++] = open_tensor(tensor, &(size_t){0});
    return GGML_STATUS_SUCCESS;
}

static void buffer_forget_tensors(ggml_backend_buffer_t buffer) {
    ((storage *)buffer->context)->repacked_count = 0;
}

static void buffer_free(ggml_backend_buffer_t buffer) {
    storage *s = buffer->context;
    pthread_mutex_lock(&s->card->lock);
    plans_drop(&s->card->plans, s->buffer);
    gpu_buffer_free(s->card->device, s->buffer);
    pthread_mutex_unlock(&s->card->lock);
    free(s->repacked);
    free(s);
}

static ggml_backend_buffer_t type_allocate(ggml_backend_buffer_type_t type, size_t size) {
    card *c = type->context;
    storage *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    gnl_error error;
    uint64_t bytes = ROUND_UP(MAX((uint64_t)size, 1), 16);
    pthread_mutex_lock(&c->lock);
    *s = (storage){.card = c, .buffer = gpu_buffer_create(c->device, bytes, &error), .blank = true};
    if (!s->buffer && plans_release_memory(&c->plans))
        s->buffer = gpu_buffer_create(c->device, bytes, &error);
    pthread_mutex_unlock(&c->lock);
    if (!s->buffer) {
        GGML_LOG_ERROR("gunnel: %s\n", error.message);
        free(s);
        return NULL;
    }
    struct ggml_backend_buffer_i interface = {.free_buffer = buffer_free,
                                              .get_base = buffer_base,
                                              .init_tensor = buffer_add_tensor,
                                              .reset = buffer_forget_tensors,
                                              .memset_tensor = buffer_memset,
                                              .set_tensor = buffer_set,
                                              .get_tensor = buffer_get,
                                              .clear = buffer_clear};
    return ggml_backend_buffer_init(type, interface, s, size);
}

static const char *type_name(ggml_backend_buffer_type_t type) {
    (void)type;
    return CARD_NAME;
}

// Every tensor starts a binding, so equal layers share their shaders.
static size_t type_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return GPU_BINDING_ALIGNMENT;
}

// Drivers find room for several buffers more easily than for a huge one. A larger tensor still gets its own.
static size_t type_max_size(ggml_backend_buffer_type_t type) {
    uint64_t most = MIN(gpu_capabilities(((card *)type->context)->device)->max_buffer_bytes, 1024 * MIB);
    return (size_t)(most - most % GPU_BINDING_ALIGNMENT);
}

// ggml lets only quantized tensors take more than their bytes. The others find their padding in the alignment.
static size_t type_tensor_size(ggml_backend_buffer_type_t type, const struct ggml_tensor *tensor) {
    (void)type;
    return ggml_is_empty(tensor) || !planes_of(tensor).format ? ggml_nbytes(tensor)
                                                              : (size_t)buffer_tensor_bytes(tensor);
}

struct ggml_backend_buffer_type buffer_type_create(card *c) {
    return (struct ggml_backend_buffer_type){.iface = {.get_name = type_name,
                                                       .alloc_buffer = type_allocate,
                                                       .get_alignment = type_alignment,
                                                       .get_max_size = type_max_size,
                                                       .get_alloc_size = type_tensor_size},
                                             .device = &c->interface,
                                             .context = c};
}
