#include "formats/gguf_values.h"
#include "formats/ollama.h"
#include "formats/reader.h"

#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>

checkpoint *checkpoint_begin(const char *entry, bool weights, gnl_error *error) {
    checkpoint *source = calloc(1, sizeof *source);
    const char *name = source && entry ? arena_string(&source->memory, entry, strlen(entry)) : NULL;
    if (!source || (entry && !name)) {
        free(source);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    source->kind = entry ? CHECKPOINT_GGUF : CHECKPOINT_HUGGING_FACE;
    source->weights = weights;
    if (entry)
        reader_open(source, name);
    else
        folder_begin(source);
    return source;
}

checkpoint *checkpoint_begin_adapter(const char *entry, gnl_error *error) {
    checkpoint *source = checkpoint_begin(entry, true, error);
    if (source && !entry)
        folder_begin_adapter(source);
    return source;
}

void checkpoint_set_adapter(checkpoint *source, checkpoint *adapter) {
    source->adapter = adapter;
}

const checkpoint *checkpoint_adapter(const checkpoint *source) {
    return source->adapter;
}

bool checkpoint_wants(const checkpoint *source, checkpoint_read *read) {
    *read = source->wanted;
    return !source->complete;
}

static bool take_reply(checkpoint *source, const checkpoint_reply *reply, gnl_error *error) {
    const checkpoint_read *read = &source->wanted;
    if (read->offset && (reply->missing || reply->file_bytes != source->file_bytes))
        return FAIL(error, GNL_ERROR_IO, "changed while it was being read; wait until it is fully written");
    source->missing = reply->missing;
    if (reply->missing)
        return true;
    source->file_bytes = reply->file_bytes;
    if (reply->data.length != MIN(read->bytes, reply->file_bytes - read->offset))
        return FAIL(error, GNL_ERROR_IO, "a read returned the wrong number of bytes; try again");
    text_append(&source->head, reply->data.data, reply->data.length);
    return !source->head.failed || FAIL_MEMORY(error);
}

bool checkpoint_supply(checkpoint *source, const checkpoint_reply *reply, gnl_error *error) {
    if (source->complete || source->failed)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the checkpoint has asked for no more bytes");
    source->failed = !take_reply(source, reply, error) ||
                     !(source->kind == CHECKPOINT_GGUF ? gguf_advance(source, error) : folder_advance(source, error));
    if (source->failed && error)
        error_set(error, error->status, "%s: %s", source->wanted.file, error->message);
    return !source->failed;
}

void checkpoint_free(checkpoint *source) {
    if (!source)
        return;
    checkpoint_free(source->adapter);
    folder_free(source);
    text_free(&source->head);
    free(source->tensors);
    free(source->meta);
    arena_free(&source->memory);
    free(source);
}

static int compare_slots(const void *a, const void *b) {
    return strcmp(((const name_slot *)a)->name, ((const name_slot *)b)->name);
}

// Returns the first of two slots that share a name, if there are any.
static const name_slot *sort_slots(name_slot *slots, size_t count) {
    qsort(slots, count, sizeof *slots, compare_slots);
    for (size_t i = 1; i < count; i++)
        if (compare_slots(&slots[i - 1], &slots[i]) == 0)
            return &slots[i - 1];
    return NULL;
}

static const name_slot *find_slot(const name_slot *slots, size_t count, const char *name) {
    return slots ? bsearch(&(name_slot){.name = name}, slots, count, sizeof *slots, compare_slots) : NULL;
}

bool reader_finish(checkpoint *source, gnl_error *error) {
    text_free(&source->head);
    if (!ollama_translate(source, error))
        return false;
    name_slot *tensors = arena_alloc(&source->memory, source->tensor_count, sizeof *tensors);
    name_slot *meta = arena_alloc(&source->memory, source->meta_count, sizeof *meta);
    if (!tensors || !meta)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < source->tensor_count; i++)
        tensors[i] = (name_slot){source->tensors[i].name, i};
    for (size_t i = 0; i < source->meta_count; i++)
        meta[i] = (name_slot){source->meta[i].key, i};

    const name_slot *twice = sort_slots(tensors, source->tensor_count);
    if (twice)
        return FAIL(error, GNL_ERROR_FORMAT, "tensor '%.200s' appears twice, in %s and in %s; download the model again",
                    twice->name, source->tensors[twice[0].index].file, source->tensors[twice[1].index].file);
    twice = sort_slots(meta, source->meta_count);
    if (twice)
        return FAIL(error, GNL_ERROR_FORMAT, "the model's key '%.200s' appears twice; download the model again",
                    twice->name);
    source->tensors_by_name = tensors;
    source->meta_by_name = meta;
    source->complete = true;
    return true;
}

checkpoint_kind checkpoint_kind_of(const checkpoint *source) {
    return source->kind;
}

bool checkpoint_is_from_ollama(const checkpoint *source) {
    return source->from_ollama;
}

size_t checkpoint_tensor_count(const checkpoint *source) {
    return source->tensor_count;
}

const checkpoint_tensor *checkpoint_tensor_at(const checkpoint *source, size_t index) {
    return &source->tensors[index];
}

const checkpoint_tensor *checkpoint_find(const checkpoint *source, const char *name) {
    const name_slot *slot = find_slot(source->tensors_by_name, source->tensor_count, name);
    return slot ? &source->tensors[slot->index] : NULL;
}

const meta_value *checkpoint_meta(const checkpoint *source, const char *key) {
    const name_slot *slot = find_slot(source->meta_by_name, source->meta_count, key);
    return slot ? &source->meta[slot->index].value : NULL;
}

meta_value meta_item(const meta_value *array, size_t index) {
    if (array->item_storage == STORED_AS_VALUES)
        return ((const meta_value *)array->items)[index];
    return gguf_array_item(array, index);
}

// As in transformers, what processor_config.json has outside its "image_processor" does not count.
const meta_value *checkpoint_image_setting(const checkpoint *source, const char *name) {
    char key[96];
    snprintf(key, sizeof key, "%s.%s",
             checkpoint_kind_of(source) == CHECKPOINT_GGUF ? "clip.vision" : "processor.image_processor", name);
    return checkpoint_meta(source, key);
}

bool checkpoint_has_keys(const checkpoint *source, const char *prefix) {
    for (size_t i = 0; i < source->meta_count; i++)
        if (strncmp(source->meta[i].key, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

size_t checkpoint_meta_count(const checkpoint *source) {
    return source->meta_count;
}

const meta_value *checkpoint_meta_at(const checkpoint *source, size_t index, const char **key) {
    if (key)
        *key = source->meta[index].key;
    return &source->meta[index].value;
}
