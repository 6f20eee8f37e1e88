// ggml's buffers. Most are one WebGPU buffer. A huge one gets a WebGPU buffer for each tensor that turns out to need
// memory: ggml sizes it for results that are fused away, such as the columns of an image, which no driver has room for.
#include "buffer.h"

#include "base/array.h"
#include "base/numbers.h"
#include "card.h"

#include <ggml-impl.h>
#include <stdlib.h>

// Added to the offset of a piece that holds one tensor, in place of the room that the host gave it.
#define SET_APART (UINT64_C(1) << 62)

typedef struct storage {
    card *card;
    gpu_range *pieces; // whole WebGPU buffers, each with its offset in ggml's
    size_t piece_count, piece_capacity;
    bool blank;              // still the zeros that it began as
    planes_access *repacked; // its quantized tensors, whose planes do not clear to the same bytes
    size_t repacked_count, repacked_capacity;
    uint64_t *sized; // the offsets of the quantized tensors that the host has left enough room for
    size_t sized_count, sized_capacity;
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

static bool add_piece(storage *s, uint64_t offset, uint64_t bytes, gnl_error *error) {
    if (!ARRAY_RESERVE(s->pieces, s->piece_capacity, s->piece_count + 1))
        return FAIL_MEMORY(error);
    gpu_buffer *buffer = gpu_buffer_create(s->card->device, bytes, error);
    if (!buffer && plans_release_memory(&s->card->plans))
        buffer = gpu_buffer_create(s->card->device, bytes, error);
    if (buffer)
        s->pieces[s->piece_count++] = (gpu_range){buffer, offset, bytes};
    return buffer != NULL;
}

static uint64_t offset_of(const struct ggml_tensor *root) {
    return (uintptr_t)root->data - GPU_BINDING_ALIGNMENT;
}

// Some formats grow when repacked. ggml's RPC client asks for a tensor's size, and announces it, only when its rows are
// no multiple of 512, and otherwise puts the next tensor right behind the file's bytes.
static bool outgrows_its_place(const storage *s, const struct ggml_tensor *root) {
    if (buffer_tensor_bytes(root) <= ROUND_UP((uint64_t)ggml_nbytes(root), GPU_BINDING_ALIGNMENT))
        return false;
    for (size_t i = 0; i < s->sized_count; i++)
        if (s->sized[i] == offset_of(root))
            return false;
    return true;
}

static bool piece_holds(gpu_range piece, uint64_t offset, uint64_t bytes) {
    bool starts = offset < SET_APART ? offset >= piece.offset : offset == piece.offset;
    return starts && offset + bytes <= piece.offset + piece.bytes;
}

bool buffer_root_memory(const struct ggml_tensor *root, gpu_range *memory, gnl_error *error) {
    if (!root->buffer || root->buffer->iface.get_base != buffer_base)
        return FAIL(error, GNL_ERROR_ARGUMENT, "tensor '%s' is not in one of gunnel's buffers", root->name);
    storage *s = root->buffer->context;
    s->blank = false;
    uint64_t offset = offset_of(root) + (outgrows_its_place(s, root) ? SET_APART : 0),
             bytes = buffer_tensor_bytes(root);
    size_t i = 0;
    while (i < s->piece_count && !piece_holds(s->pieces[i], offset, bytes))
        i++;
    if (i == s->piece_count && !add_piece(s, offset, bytes, error))
        return false;
    *memory = (gpu_range){s->pieces[i].buffer, offset - s->pieces[i].offset, bytes};
    return true;
}

// Finds the tensor's root, and adds the tensor's place in it to `offset`.
static bool open_tensor(card *c, const struct ggml_tensor *tensor, planes_access *root, size_t *offset,
                        gnl_error *error) {
    *offset += (uintptr_t)tensor->data - (uintptr_t)root_of(tensor)->data;
    *root =
        (planes_access){planes_of(root_of(tensor)), .transfer = &c->transfer, .unpacker = &c->unpackers[tensor->type]};
    return buffer_root_memory(root_of(tensor), &root->memory, error);
}

static void buffer_set(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data, size_t offset,
                       size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    planes_access root;
    pthread_mutex_lock(&c->lock);
    if (!open_tensor(c, tensor, &root, &offset, &error) || !planes_write(&root, offset, data, size, &error))
        card_fail(c, &error);
    pthread_mutex_unlock(&c->lock);
}

static void buffer_get(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data, size_t offset,
                       size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    planes_access root;
    pthread_mutex_lock(&c->lock);
    if (!open_tensor(c, tensor, &root, &offset, &error) || !planes_read(&root, offset, data, size, &error)) {
        card_fail(c, &error);
        memset(data, 0xff, size); // NaN, so that no one takes it for a result
    }
    pthread_mutex_unlock(&c->lock);
}

static void buffer_memset(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value, size_t offset,
                          size_t size) {
    card *c = ((storage *)buffer->context)->card;
    gnl_error error;
    planes_access root;
    pthread_mutex_lock(&c->lock);
    if (!open_tensor(c, tensor, &root, &offset, &error) || !planes_fill(&root, offset, value, size, &error))
        card_fail(c, &error);
    pthread_mutex_unlock(&c->lock);
}

static void buffer_clear(ggml_backend_buffer_t buffer, uint8_t value) {
    storage *s = buffer->context;
    gnl_error error;
    pthread_mutex_lock(&s->card->lock);
    s->blank &= value == 0;
    bool fine = true;
    for (size_t i = 0; fine && !s->blank && i < s->piece_count; i++) {
        planes_access whole = {.memory = {s->pieces[i].buffer, 0, s->pieces[i].bytes}, .transfer = &s->card->transfer};
        fine = planes_fill(&whole, 0, value, whole.memory.bytes, &error);
    }
    for (const planes_access *root = s->repacked; fine && root < s->repacked + s->repacked_count; root++)
        fine = planes_fill(root, 0, value, quant_file_bytes(root->layout.format, root->layout.values), &error);
    if (!fine)
        card_fail(s->card, &error);
    pthread_mutex_unlock(&s->card->lock);
}

// What no operation makes gets its memory now, while a lack of it can still be returned.
static enum ggml_status buffer_add_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor) {
    storage *s = buffer->context;
    bool repacked = planes_of(tensor).format;
    if (tensor->view_src || ggml_is_empty(tensor) || (tensor->op != GGML_OP_NONE && !repacked))
        return GGML_STATUS_SUCCESS;
    if (repacked && !ARRAY_RESERVE(s->sized, s->sized_capacity, s->sized_count + 1))
        return GGML_STATUS_ALLOC_FAILED;
    if (repacked)
        s->sized[s->sized_count++] = offset_of(tensor);
    gnl_error error;
    planes_access root;
    pthread_mutex_lock(&s->card->lock);
    bool blank = s->blank, placed = open_tensor(s->card, tensor, &root, &(size_t){0}, &error);
    s->blank = blank;
    pthread_mutex_unlock(&s->card->lock);
    if (!placed)
        GGML_LOG_ERROR("gunnel: %s\n", error.message);
    if (!placed || (repacked && !ARRAY_RESERVE(s->repacked, s->repacked_capacity, s->repacked_count + 1)))
        return GGML_STATUS_ALLOC_FAILED;
    if (repacked)
        s->repacked[s->repacked_count++] = root;
    return GGML_STATUS_SUCCESS;
}

static void buffer_forget_tensors(ggml_backend_buffer_t buffer) {
    storage *s = buffer->context;
    s->repacked_count = s->sized_count = 0;
}

static void storage_free(storage *s) {
    pthread_mutex_lock(&s->card->lock);
    for (size_t i = 0; i < s->piece_count; i++) {
        plans_drop(&s->card->plans, s->pieces[i].buffer);
        gpu_buffer_free(s->card->device, s->pieces[i].buffer);
    }
    pthread_mutex_unlock(&s->card->lock);
    free(s->pieces);
    free(s->repacked);
    free(s->sized);
    free(s);
}

static void buffer_free(ggml_backend_buffer_t buffer) {
    storage_free(buffer->context);
}

// Drivers find room for several buffers more easily than for a huge one. A larger tensor still gets its own.
static size_t type_max_size(ggml_backend_buffer_type_t type) {
    uint64_t most = MIN(gpu_capabilities(((card *)type->context)->device)->max_buffer_bytes, 1024 * MIB);
    return (size_t)(most - most % GPU_BINDING_ALIGNMENT);
}

static ggml_backend_buffer_t type_allocate(ggml_backend_buffer_type_t type, size_t size) {
    card *c = type->context;
    storage *s = malloc(sizeof *s);
    if (!s)
        return NULL;
    *s = (storage){.card = c, .blank = true};
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    bool fine = size > type_max_size(type) || add_piece(s, 0, ROUND_UP(MAX((uint64_t)size, 1), 16), &error);
    pthread_mutex_unlock(&c->lock);
    if (!fine) {
        GGML_LOG_ERROR("gunnel: %s\n", error.message);
        storage_free(s);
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
    return ((card *)type->context)->name;
}

// Every tensor starts a binding, so equal layers share their shaders.
static size_t type_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return GPU_BINDING_ALIGNMENT;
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
