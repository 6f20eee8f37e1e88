// GGUF: a fixed header, keys and values, tensor descriptions, then aligned tensor data. Large models come in shards.
#include "base/numbers.h"
#include "formats/file_names.h"
#include "formats/ggml_types.h"
#include "formats/gguf_values.h"
#include "formats/ollama.h"

#include <inttypes.h>

enum { DEFAULT_ALIGNMENT = 32, LEAST_KEY_BYTES = 13, LEAST_TENSOR_BYTES = 24, MAX_SHARDS = 99999 };

#define CONVERT_AGAIN "; download a current GGUF file of the model, or convert it again with llama.cpp"

static bool check_magic(const checkpoint *source, gnl_error *error) {
    span magic = {source->head.data, MIN(source->head.length, 4)};
    if (span_is(magic, "GGUF"))
        return true;
    if (span_is(magic, "lmgg") || span_is(magic, "fmgg") || span_is(magic, "tjgg"))
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "is in the GGML format that came before GGUF" CONVERT_AGAIN);
    return reader_refuse_foreign(source, error) &&
           FAIL(error, GNL_ERROR_FORMAT, "is not a GGUF file; name a GGUF file or a Hugging Face model folder");
}

static bool read_fixed_header(checkpoint *source, gguf_cursor *cursor, gnl_error *error) {
    uint64_t magic = 0;
    uint64_t version = 0;
    if (!check_magic(source, error) || !gguf_read_number(cursor, 4, &magic) || !gguf_read_number(cursor, 4, &version))
        return false;
    if (version && !(version & 0xffffff))
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "is a big-endian GGUF file; use the little-endian version");
    if (version != 2 && version != 3)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "is GGUF version %u, and gunnel reads versions 2 and 3" CONVERT_AGAIN,
                    (unsigned)version);
    gguf_progress file = {.first_key = source->meta_count, .first_tensor = source->tensor_count};
    if (!gguf_read_number(cursor, 8, &file.tensors_left) || !gguf_read_number(cursor, 8, &file.keys_left))
        return false;
    if (file.tensors_left > MIN(MAX_ENTRIES, source->file_bytes / LEAST_TENSOR_BYTES) ||
        file.keys_left > MIN(MAX_ENTRIES, source->file_bytes / LEAST_KEY_BYTES))
        return FAIL(error, GNL_ERROR_FORMAT,
                    "is cut short or corrupt: it claims %" PRIu64 " tensors and %" PRIu64 " keys in %" PRIu64
                    " bytes" DOWNLOAD_AGAIN,
                    file.tensors_left, file.keys_left, source->file_bytes);
    if (!source->weights)
        file.tensors_left = 0;
    source->gguf = file;
    return true;
}

static bool read_key(checkpoint *source, gguf_cursor *cursor, gnl_error *error) {
    span key;
    meta_value value;
    if (!gguf_read_string(cursor, &key) || !gguf_read_value(cursor, &source->memory, &value, error))
        return false;
    source->gguf.keys_left--;
    return reader_add_meta(source, key, &value, error);
}

static bool measure_tensor(checkpoint_tensor *tensor, uint32_t type, gnl_error *error) {
    const ggml_layout *layout = ggml_layout_of(type);
    if (!layout)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "tensor '%.200s' has the unknown type %u; use another quantization, such as Q4_K_M or Q8_0",
                    tensor->name, (unsigned)type);
    if (!layout->block_bytes)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "tensor '%.200s' has the withdrawn type %s" CONVERT_AGAIN,
                    tensor->name, layout->name);
    tensor->type = layout->name;
    uint64_t elements = 1;
    bool possible = tensor->shape[0] % layout->block_elements == 0;
    for (size_t axis = 0; axis < COUNT_OF(tensor->shape); axis++)
        possible = possible && checked_multiply(elements, tensor->shape[axis], &elements);
    if (!possible || !checked_multiply(elements / layout->block_elements, layout->block_bytes, &tensor->bytes))
        return FAIL(error, GNL_ERROR_FORMAT,
                    "is corrupt: tensor '%.200s' has an impossible shape for %s" DOWNLOAD_AGAIN, tensor->name,
                    layout->name);
    return true;
}

static bool read_tensor(checkpoint *source, gguf_cursor *cursor, gnl_error *error) {
    checkpoint_tensor tensor = {.shape = {1, 1, 1, 1}};
    span name;
    uint64_t axes = 0;
    uint64_t type = 0;
    if (!gguf_read_string(cursor, &name) || !gguf_read_number(cursor, 4, &axes))
        return false;
    if (axes > COUNT_OF(tensor.shape))
        return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: tensor '%.*s' has %u dimensions" DOWNLOAD_AGAIN,
                    (int)MIN(name.length, 200), name.data, (unsigned)axes);
    for (size_t axis = 0; axis < axes; axis++)
        if (!gguf_read_number(cursor, 8, &tensor.shape[axis]))
            return false;
    if (!gguf_read_number(cursor, 4, &type) || !gguf_read_number(cursor, 8, &tensor.offset))
        return false;
    source->gguf.tensors_left--;
    return reader_add_tensor(source, name, &tensor, error) &&
           measure_tensor(&source->tensors[source->tensor_count - 1], (uint32_t)type, error);
}

// Goes on from the last whole entry.
static bool read_entries(checkpoint *source, gguf_cursor *cursor, gnl_error *error) {
    gguf_progress *file = &source->gguf;
    while (!file->position || file->keys_left || file->tensors_left) {
        bool read = false;
        if (!file->position)
            read = read_fixed_header(source, cursor, error);
        else
            read = file->keys_left ? read_key(source, cursor, error) : read_tensor(source, cursor, error);
        if (!read)
            return false;
        file->position = cursor->position;
    }
    return true;
}

// Among the current file's keys. -1 when it is no integer.
static int64_t file_integer(const checkpoint *source, const char *key, int64_t absent) {
    for (size_t i = source->gguf.first_key; i < source->meta_count; i++)
        if (strcmp(source->meta[i].key, key) == 0)
            return source->meta[i].value.kind == META_INTEGER ? source->meta[i].value.integer : -1;
    return absent;
}

static bool place_tensors(checkpoint *source, gnl_error *error) {
    int64_t stated = file_integer(source, "general.alignment", DEFAULT_ALIGNMENT);
    uint64_t alignment = (uint64_t)stated;
    if (stated <= 0 || stated > UINT32_MAX || (alignment & (alignment - 1)))
        return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: general.alignment is not a power of two" DOWNLOAD_AGAIN);
    for (size_t i = source->gguf.first_tensor; i < source->tensor_count; i++)
        if (source->tensors[i].offset % alignment)
            return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: tensor '%.200s' is not aligned" DOWNLOAD_AGAIN,
                        source->tensors[i].name);
    return reader_place_tensors(source, source->gguf.first_tensor, ROUND_UP(source->gguf.position, alignment), error);
}

static bool open_shard(checkpoint *source, const shard_name *current, uint32_t number, gnl_error *error) {
    char *name = arena_string(&source->memory, source->wanted.file, strlen(source->wanted.file));
    if (!name)
        return FAIL_MEMORY(error);
    shard_name_renumber(name, current, number);
    source->shards.expected = number;
    source->gguf = (gguf_progress){0};
    reader_open(source, name);
    return true;
}

// A file's keys say whether it is a shard; its name says where the others are.
static bool follow_shards(checkpoint *source, gnl_error *error) {
    int64_t count = file_integer(source, "split.count", 1);
    int64_t index = file_integer(source, "split.no", 0);
    int64_t tensor_total = file_integer(source, "split.tensors.count", -1);
    if (count < 0 || count > MAX_SHARDS || index < 0 || index >= MAX_SHARDS)
        return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: it has an impossible shard number" DOWNLOAD_AGAIN);
    if (count <= 1 && !source->shards.expected)
        return reader_finish(source, error);
    if (index == 0 && !source->weights)
        return reader_finish(source, error);

    shard_name name;
    if (!shard_name_parse(source->wanted.file, ".gguf", &name) || name.count != count || name.number != index + 1)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "holds shard %d of %d, which its name does not say; keep one model's shards in one folder, under "
                    "their original names (NAME-%05d-of-%05d.gguf)",
                    (int)index + 1, (int)count, (int)index + 1, (int)count);
    if (name.number == 1) {
        source->shards.tensor_total = tensor_total;
    } else if (!source->shards.expected) {
        source->meta_count = source->tensor_count = 0;
        return open_shard(source, &name, 1, error);
    } else if (tensor_total != source->shards.tensor_total) {
        return FAIL(error, GNL_ERROR_FORMAT, "belongs to another model than the first shard" DOWNLOAD_AGAIN);
    } else {
        source->meta_count = source->gguf.first_key; // only the first shard describes the model
    }
    if (name.number < name.count)
        return open_shard(source, &name, name.number + 1, error);
    if (tensor_total >= 0 && (uint64_t)tensor_total != source->tensor_count)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "the shards hold %zu tensors instead of %" PRId64 ", so they are not one set; download them again",
                    source->tensor_count, tensor_total);
    return reader_finish(source, error);
}

bool gguf_advance(checkpoint *source, gnl_error *error) {
    if (source->missing && source->shards.expected)
        return FAIL(error, GNL_ERROR_IO, "shard %u of the model is missing; put all shards in one folder",
                    (unsigned)source->shards.expected);
    if (source->missing)
        return FAIL(error, GNL_ERROR_IO, "no such file; check the path");

    gguf_cursor cursor = {.bytes = {source->head.data, source->head.length}, .position = source->gguf.position};
    if (read_entries(source, &cursor, error))
        return reader_count_header(source, cursor.position, error) && place_tensors(source, error) &&
               follow_shards(source, error);
    if (!cursor.needed) // Ollama's first gpt-oss files gave MXFP4 a number of their own
        return error && error->status == GNL_ERROR_UNSUPPORTED && ollama_explain(source, error);
    if (cursor.needed > source->file_bytes)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "is cut short or corrupt: its header runs past the end of its %" PRIu64 " bytes" DOWNLOAD_AGAIN,
                    source->file_bytes);
    uint64_t doubled = MIN(2 * (uint64_t)source->head.length, MAX_HEADER_MIB * MIB);
    return reader_extend(source, MAX(cursor.needed, doubled), error);
}
