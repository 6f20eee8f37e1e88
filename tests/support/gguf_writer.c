#include "support/gguf_writer.h"

#include "base/numbers.h"
#include "formats/ggml_types.h"
#include "support/temp_folder.h"
#include "support/testing.h"

static void put_number(text *out, uint64_t value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        text_append(out, &(uint8_t){(uint8_t)(value >> (8 * i))}, 1);
}

static void put_string(text *out, const char *string) {
    put_number(out, strlen(string), 8);
    text_add(out, string);
}

static void put_zeros(text *out, size_t count) {
    static const char zeros[4096];
    for (; count; count -= MIN(count, sizeof zeros))
        text_append(out, zeros, MIN(count, sizeof zeros));
}

static void pad(const gguf_writer *writer, text *out) {
    size_t alignment = writer->alignment ? writer->alignment : 32;
    put_zeros(out, ROUND_UP(out->length, alignment) - out->length);
}

static void put_items(text *out, gguf_type type, const void *items, size_t count) {
    static const uint8_t bytes[GGUF_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    for (size_t i = 0; type == GGUF_STRING && i < count; i++)
        put_string(out, ((const char *const *)items)[i]);
    text_append(out, items, count * bytes[type]);
}

static void put_key(gguf_writer *writer, const char *key, gguf_type type) {
    writer->key_count++;
    put_string(&writer->keys, key);
    put_number(&writer->keys, type, 4);
}

void gguf_add_number(gguf_writer *writer, const char *key, gguf_type type, const void *value) {
    put_key(writer, key, type);
    put_items(&writer->keys, type, value, 1);
}

void gguf_add_u32(gguf_writer *writer, const char *key, uint32_t value) {
    gguf_add_number(writer, key, GGUF_U32, &value);
}

void gguf_add_f32(gguf_writer *writer, const char *key, float value) {
    gguf_add_number(writer, key, GGUF_F32, &value);
}

void gguf_add_bool(gguf_writer *writer, const char *key, bool value) {
    gguf_add_number(writer, key, GGUF_BOOL, &(uint8_t){value});
}

void gguf_add_string(gguf_writer *writer, const char *key, const char *value) {
    put_key(writer, key, GGUF_STRING);
    put_string(&writer->keys, value);
}

void gguf_add_array(gguf_writer *writer, const char *key, gguf_type type, const void *items, size_t count) {
    put_key(writer, key, GGUF_ARRAY);
    put_number(&writer->keys, type, 4);
    put_number(&writer->keys, count, 8);
    put_items(&writer->keys, type, items, count);
}

void gguf_add_tensor(gguf_writer *writer, const char *name, const char *type, const uint64_t shape[4],
                     const void *bytes) {
    uint32_t id = 0;
    while (id < GGML_TYPE_ID_COUNT && strcmp(ggml_layout_of(id)->name, type) != 0)
        id++;
    const ggml_layout *layout = ggml_layout_of(id);
    assert_non_null(layout);
    size_t axes = 0;
    uint64_t elements = 1;
    while (axes < 4 && shape[axes])
        elements *= shape[axes++];

    writer->tensor_count++;
    put_string(&writer->tensors, name);
    put_number(&writer->tensors, axes, 4);
    for (size_t axis = 0; axis < axes; axis++)
        put_number(&writer->tensors, shape[axis], 8);
    put_number(&writer->tensors, id, 4);
    pad(writer, &writer->data);
    put_number(&writer->tensors, writer->data.length, 8);
    size_t length = (size_t)(elements / MAX(layout->block_elements, 1U) * layout->block_bytes);
    if (bytes)
        text_append(&writer->data, bytes, length);
    else
        put_zeros(&writer->data, length);
}

text gguf_image(const gguf_writer *writer) {
    text image = {0};
    text_add(&image, "GGUF");
    put_number(&image, 3, 4);
    put_number(&image, writer->tensor_count, 8);
    put_number(&image, writer->key_count, 8);
    text_append(&image, writer->keys.data, writer->keys.length);
    text_append(&image, writer->tensors.data, writer->tensors.length);
    if (writer->tensor_count) {
        pad(writer, &image);
        text_append(&image, writer->data.data, writer->data.length);
        pad(writer, &image);
    }
    assert_false(image.failed || writer->keys.failed || writer->tensors.failed || writer->data.failed);
    return image;
}

void gguf_save(const gguf_writer *writer, const char *path) {
    text image = gguf_image(writer);
    write_whole_file(path, (span){image.data, image.length});
    text_free(&image);
}

void gguf_writer_free(gguf_writer *writer) {
    text_free(&writer->keys);
    text_free(&writer->tensors);
    text_free(&writer->data);
    *writer = (gguf_writer){0};
}

checkpoint *checkpoint_from_files(const char *entry, bool weights, const memory_file *files, size_t count,
                                  gnl_error *error) {
    checkpoint *source = checkpoint_begin(entry, weights, error);
    checkpoint_read read;
    while (source && checkpoint_wants(source, &read)) {
        checkpoint_reply reply = {.missing = true};
        for (size_t i = 0; i < count; i++) {
            if (strcmp(files[i].name, read.file) != 0)
                continue;
            span bytes = files[i].bytes;
            reply = (checkpoint_reply){.file_bytes = bytes.length};
            if (read.offset < bytes.length)
                reply.data = (span){bytes.data + read.offset, MIN(read.bytes, bytes.length - (size_t)read.offset)};
        }
        if (!checkpoint_supply(source, &reply, error)) {
            checkpoint_free(source);
            return NULL;
        }
    }
    return source;
}

checkpoint *checkpoint_from_image(span image, gnl_error *error) {
    return checkpoint_from_files("model.gguf", true, &(memory_file){"model.gguf", image}, 1, error);
}
