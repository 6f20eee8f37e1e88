// safetensors: the length of a JSON header, that header, then tensor data.
#include "base/numbers.h"
#include "formats/reader.h"

#include <inttypes.h>
#include <jansson.h>

enum { LENGTH_BYTES = 8 };

typedef struct element_type {
    const char *name;
    uint8_t bits;
} element_type;

static const element_type element_types[] = {
    {"F32", 32},    {"F16", 16},    {"BF16", 16},   {"F64", 64},    {"I8", 8},      {"I16", 16}, {"I32", 32},
    {"I64", 64},    {"U8", 8},      {"U16", 16},    {"U32", 32},    {"U64", 64},    {"BOOL", 8}, {"C64", 64},
    {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E8M0", 8}, {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"F4", 4},
};

static const element_type *find_element_type(const char *name) {
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (strcmp(element_types[i].name, name) == 0)
            return &element_types[i];
    return NULL;
}

// Axes beyond the fourth are folded into it.
static bool read_shape(const json_t *axes, checkpoint_tensor *tensor, uint64_t *elements) {
    size_t count = json_array_size(axes);
    *elements = 1;
    for (size_t axis = 0; axis < count; axis++) {
        const json_t *item = json_array_get(axes, count - 1 - axis);
        uint64_t length = (uint64_t)json_integer_value(item);
        uint64_t *slot = &tensor->shape[MIN(axis, COUNT_OF(tensor->shape) - 1)];
        if (!json_is_integer(item) || json_integer_value(item) < 0 || !checked_multiply(*slot, length, slot) ||
            !checked_multiply(*elements, length, elements))
            return false;
    }
    return json_is_array(axes);
}

static bool add_tensor(checkpoint *source, const char *name, json_t *entry, gnl_error *error) {
    const char *dtype = NULL;
    json_t *axes = NULL;
    json_int_t start = 0;
    json_int_t end = 0;
    checkpoint_tensor tensor = {.shape = {1, 1, 1, 1}};
    uint64_t elements = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &axes, "data_offsets", &start, &end) != 0 ||
        start < 0 || end < start || !read_shape(axes, &tensor, &elements))
        return FAIL(error, GNL_ERROR_FORMAT,
                    "is corrupt: tensor '%.200s' has no valid type, shape or offsets" DOWNLOAD_AGAIN, name);
    const element_type *type = find_element_type(dtype);
    if (!type)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "tensor '%.200s' has the unknown type %.40s; use an F32, F16 or BF16 version of the model", name,
                    dtype);
    tensor.type = type->name;
    tensor.offset = (uint64_t)start;
    tensor.bytes = (uint64_t)(end - start);
    uint64_t bits = 0;
    if (!checked_multiply(elements, type->bits, &bits) || bits % 8 || bits / 8 != tensor.bytes)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "is corrupt: the size of tensor '%.200s' does not fit its shape" DOWNLOAD_AGAIN, name);
    return reader_add_tensor(source, span_of(name), &tensor, error);
}

static bool add_tensors(checkpoint *source, size_t header_bytes, gnl_error *error) {
    json_error_t fault;
    json_t *header = json_loadb(source->head.data + LENGTH_BYTES, header_bytes, JSON_REJECT_DUPLICATES, &fault);
    bool ok = json_is_object(header) ||
              FAIL(error, GNL_ERROR_FORMAT, "is corrupt: its header is no JSON object (%s)" DOWNLOAD_AGAIN, fault.text);
    size_t first = source->tensor_count;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(header, name, entry) {
        ok = ok && (strcmp(name, "__metadata__") == 0 || add_tensor(source, name, entry, error));
    }
    json_decref(header);
    return ok && reader_place_tensors(source, first, LENGTH_BYTES + header_bytes, error);
}

bool safetensors_advance(checkpoint *source, bool *done, gnl_error *error) {
    *done = false;
    const text *head = &source->head;
    uint64_t header_bytes = head->length >= LENGTH_BYTES ? little_endian(head->data, LENGTH_BYTES) : UINT64_MAX;
    if (header_bytes == UINT64_MAX || header_bytes > source->file_bytes - LENGTH_BYTES) {
        if (strncmp(text_string(head), "GGUF", 4) == 0)
            return FAIL(error, GNL_ERROR_FORMAT, "is a GGUF file; give it the extension .gguf");
        return reader_refuse_foreign(source, error) &&
               FAIL(error, GNL_ERROR_FORMAT,
                    "is cut short or corrupt: its header runs past the end of its %" PRIu64 " bytes" DOWNLOAD_AGAIN,
                    source->file_bytes);
    }
    if (header_bytes > MAX_TABLE_MIB * MIB)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "has a header past the limit of %d MiB, so it is probably corrupt" DOWNLOAD_AGAIN, MAX_TABLE_MIB);
    if (head->length < LENGTH_BYTES + header_bytes)
        return reader_extend(source, LENGTH_BYTES + header_bytes, error);
    *done = true;
    return reader_count_header(source, header_bytes, error) && add_tensors(source, (size_t)header_bytes, error);
}
