#include "formats/gguf_values.h"

#include "base/numbers.h"

// For a string, the size of its length.
static const uint8_t type_bytes[GGUF_TYPE_COUNT] = {
    [GGUF_U8] = 1,  [GGUF_I8] = 1,   [GGUF_U16] = 2,    [GGUF_I16] = 2, [GGUF_U32] = 4, [GGUF_I32] = 4,
    [GGUF_F32] = 4, [GGUF_BOOL] = 1, [GGUF_STRING] = 8, [GGUF_U64] = 8, [GGUF_I64] = 8, [GGUF_F64] = 8,
};

static bool has_items(gguf_cursor *cursor, uint64_t count, uint64_t item_bytes) {
    uint64_t end = 0;
    if (!checked_multiply(count, item_bytes, &end) || !checked_add(end, cursor->position, &end))
        end = UINT64_MAX;
    if (end > cursor->bytes.length)
        cursor->needed = end;
    return end <= cursor->bytes.length;
}

static bool read_items(gguf_cursor *cursor, uint64_t count, uint64_t item_bytes, span *items) {
    if (!has_items(cursor, count, item_bytes))
        return false;
    *items = (span){cursor->bytes.data + cursor->position, (size_t)(count * item_bytes)};
    cursor->position += items->length;
    return true;
}

bool gguf_read_number(gguf_cursor *cursor, size_t bytes, uint64_t *number) {
    span item;
    if (!read_items(cursor, 1, bytes, &item))
        return false;
    *number = little_endian(item.data, bytes);
    return true;
}

bool gguf_read_string(gguf_cursor *cursor, span *string) {
    uint64_t length = 0;
    return gguf_read_number(cursor, 8, &length) && read_items(cursor, length, 1, string);
}

static meta_value number_value(gguf_type type, uint64_t bits) {
    meta_value value = {.kind = META_REAL};
    if (type == GGUF_F32) {
        uint32_t low = (uint32_t)bits;
        float single = 0;
        memcpy(&single, &low, sizeof single);
        value.real = single;
    } else if (type == GGUF_F64) {
        memcpy(&value.real, &bits, sizeof value.real);
    } else if (type == GGUF_BOOL) {
        value = (meta_value){.kind = META_BOOL, .integer = bits != 0};
    } else if (type == GGUF_U64 && bits > INT64_MAX) {
        value.real = (double)bits; // too large to be an integer here
    } else {
        uint64_t sign =
            type == GGUF_I8 || type == GGUF_I16 || type == GGUF_I32 ? 1ULL << (type_bytes[type] * 8 - 1) : 0;
        value.kind = META_INTEGER;
        value.integer = (int64_t)((bits ^ sign) - sign);
        value.real = (double)value.integer;
    }
    return value;
}

meta_value gguf_array_item(const meta_value *array, size_t index) {
    if (array->item_storage == GGUF_STRING)
        return (meta_value){.kind = META_STRING, .string = ((const span *)array->items)[index]};
    size_t bytes = type_bytes[array->item_storage];
    return number_value((gguf_type)array->item_storage,
                        little_endian((const char *)array->items + index * bytes, bytes));
}

static bool read_type(gguf_cursor *cursor, gguf_type *type, gnl_error *error) {
    uint64_t id = 0;
    if (!gguf_read_number(cursor, 4, &id))
        return false;
    if (id >= GGUF_TYPE_COUNT)
        return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: a value has the unknown type %u" DOWNLOAD_AGAIN,
                    (unsigned)id);
    *type = (gguf_type)id;
    return true;
}

static bool read_strings(gguf_cursor *cursor, arena *memory, meta_value *array, gnl_error *error) {
    size_t start = cursor->position;
    span string;
    for (size_t i = 0; i < array->count; i++)
        if (!gguf_read_string(cursor, &string))
            return false;
    size_t length = cursor->position - start;
    gguf_cursor copy = {.bytes = {arena_string(memory, cursor->bytes.data + start, length), length}};
    span *strings = arena_alloc(memory, array->count, sizeof *strings);
    if (!copy.bytes.data || !strings)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < array->count; i++)
        gguf_read_string(&copy, &strings[i]);
    array->items = strings;
    return true;
}

static bool read_array(gguf_cursor *cursor, arena *memory, meta_value *array, gnl_error *error) {
    gguf_type type = GGUF_U8;
    uint64_t count = 0;
    if (!read_type(cursor, &type, error) || !gguf_read_number(cursor, 8, &count))
        return false;
    if (type == GGUF_ARRAY)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "has an array of arrays; convert the model again with llama.cpp");
    if (!has_items(cursor, count, type_bytes[type]))
        return false;
    *array = (meta_value){.kind = META_ARRAY, .count = (size_t)count, .item_storage = type};
    if (type == GGUF_STRING)
        return read_strings(cursor, memory, array, error);
    span items;
    if (!read_items(cursor, count, type_bytes[type], &items))
        return false;
    array->items = arena_string(memory, items.data, items.length);
    return array->items || FAIL_MEMORY(error);
}

bool gguf_read_value(gguf_cursor *cursor, arena *memory, meta_value *value, gnl_error *error) {
    gguf_type type = GGUF_U8;
    if (!read_type(cursor, &type, error))
        return false;
    if (type == GGUF_ARRAY)
        return read_array(cursor, memory, value, error);
    if (type == GGUF_STRING) {
        span string;
        if (!gguf_read_string(cursor, &string))
            return false;
        string.data = arena_string(memory, string.data, string.length);
        *value = (meta_value){.kind = META_STRING, .string = string};
        return string.data || FAIL_MEMORY(error);
    }
    uint64_t bits = 0;
    if (!gguf_read_number(cursor, type_bytes[type], &bits))
        return false;
    *value = number_value(type, bits);
    return true;
}
