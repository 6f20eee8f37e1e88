#include "formats/reader.h"

#include "base/array.h"
#include "base/numbers.h"
#include "formats/file_names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_READ_BYTES = 64 * 1024 };

void reader_open(checkpoint *source, const char *file) {
    source->wanted = (checkpoint_read){.file = file, .bytes = FIRST_READ_BYTES};
    text_truncate(&source->head, 0);
}

static bool within_header_limit(uint64_t bytes, gnl_error *error) {
    return bytes <= MAX_HEADER_MIB * MIB ||
           FAIL(error, GNL_ERROR_LIMIT, "has more than the limit of %d MiB of metadata, so it is probably corrupt%s",
                MAX_HEADER_MIB, DOWNLOAD_AGAIN);
}

bool reader_extend(checkpoint *source, uint64_t bytes, gnl_error *error) {
    if (!within_header_limit(bytes, error))
        return false;
    source->wanted.offset = source->head.length;
    source->wanted.bytes = (size_t)bytes - source->head.length;
    return true;
}

bool reader_count_header(checkpoint *source, uint64_t bytes, gnl_error *error) {
    source->header_bytes += bytes;
    return within_header_limit(source->header_bytes, error);
}

// NULL on failure. `count` is the number of such names so far.
static const char *copy_name(checkpoint *source, span name, size_t count, const char *what, gnl_error *error) {
    const char *copy = NULL;
    if (count >= MAX_ENTRIES)
        error_set(error, GNL_ERROR_LIMIT, "has more than the limit of %d %ss", MAX_ENTRIES, what);
    else if (memchr(name.data, '\0', name.length))
        error_set(error, GNL_ERROR_FORMAT, "is corrupt: the name of a %s holds a zero byte" DOWNLOAD_AGAIN, what);
    else if (copy = arena_string(&source->memory, name.data, name.length), !copy)
        (void)FAIL_MEMORY(error);
    return copy;
}

bool reader_add_meta(checkpoint *source, span key, const meta_value *value, gnl_error *error) {
    const char *copy = copy_name(source, key, source->meta_count, "key", error);
    if (!copy)
        return false;
    if (!ARRAY_RESERVE(source->meta, source->meta_capacity, source->meta_count + 1))
        return FAIL_MEMORY(error);
    source->meta[source->meta_count++] = (meta_entry){copy, *value};
    return true;
}

bool reader_add_tensor(checkpoint *source, span name, const checkpoint_tensor *tensor, gnl_error *error) {
    const char *copy = copy_name(source, name, source->tensor_count, "tensor", error);
    if (!copy)
        return false;
    if (!ARRAY_RESERVE(source->tensors, source->tensor_capacity, source->tensor_count + 1))
        return FAIL_MEMORY(error);
    checkpoint_tensor *added = &source->tensors[source->tensor_count++];
    *added = *tensor;
    added->name = copy;
    added->file = source->wanted.file;
    return true;
}

static int compare_places(const void *left, const void *right) {
    const checkpoint_tensor *a = left;
    const checkpoint_tensor *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

bool reader_place_tensors(checkpoint *source, size_t first, uint64_t data_start, gnl_error *error) {
    if (first == source->tensor_count)
        return true;
    qsort(source->tensors + first, source->tensor_count - first, sizeof *source->tensors, compare_places);
    uint64_t end = 0;
    for (size_t i = first; i < source->tensor_count; i++) {
        checkpoint_tensor *tensor = &source->tensors[i];
        uint64_t previous_end = end;
        if (!checked_add(tensor->offset, data_start, &tensor->offset) ||
            !checked_add(tensor->offset, tensor->bytes, &end))
            return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: tensor '%.200s' has an impossible offset" DOWNLOAD_AGAIN,
                        tensor->name);
        if (tensor->offset < previous_end)
            return FAIL(error, GNL_ERROR_FORMAT, "is corrupt: tensors '%.200s' and '%.200s' overlap" DOWNLOAD_AGAIN,
                        tensor[-1].name, tensor->name);
    }
    return end <= source->file_bytes ||
           FAIL(error, GNL_ERROR_FORMAT,
                "is cut short: it has %" PRIu64 " bytes, but its tensors need %" PRIu64 DOWNLOAD_AGAIN,
                source->file_bytes, end);
}

bool reader_refuse_foreign(const checkpoint *source, gnl_error *error) {
    static const char web_page[] = "is a web page, not a model file; download the raw file, whose address has "
                                   "/resolve/ in place of /blob/";
    static const char utf16[] = "is UTF-16 text; save it as UTF-8";
    static const struct {
        const char *start, *message;
    } signatures[] = {
        {"version https://git-lfs", "is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder"},
        {"<!doctype html", web_page},
        {"<html", web_page},
        {"PK\x03\x04", "is a zip archive or a PyTorch checkpoint; unpack it, or use a GGUF or safetensors version"},
        {"\x1f\x8b\x08", "is compressed with gzip; unpack it first"},
        {"\xff\xfe", utf16},
        {"\xfe\xff", utf16},
    };
    if (!source->file_bytes)
        return FAIL(error, GNL_ERROR_FORMAT, "is empty" DOWNLOAD_AGAIN);
    const char *start = text_string(&source->head);
    start += strspn(start, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (name_starts_with(start, signatures[i].start))
            return FAIL(error, GNL_ERROR_FORMAT, "%s", signatures[i].message);
    return true;
}
