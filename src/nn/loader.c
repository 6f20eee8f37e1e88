#include "nn/loader.h"

#include "base/array.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Parts start on rows where every plane is aligned, and where products can write whole quads.
enum { PART_ROW_MULTIPLE = 32 };

void nn_loader_free(nn_loader *loader) {
    arena_free(&loader->memory);
    free(loader->uploads);
    free((void *)loader->ranges);
    free(loader->caches);
    free(loader->states);
    *loader = (nn_loader){0};
}

static void run_out_of_memory(nn_loader *loader) {
    (void)FAIL_MEMORY(nn_failed(loader) ? NULL : &loader->error);
}

void *nn_allocate(nn_loader *loader, size_t count, size_t size) {
    void *memory = nn_failed(loader) ? NULL : arena_alloc(&loader->memory, count, size);
    if (!memory)
        run_out_of_memory(loader);
    return memory;
}

typedef struct tensor_name {
    char text[160];
} tensor_name;

static tensor_name spell(const nn_loader *loader, nn_name name, const char *suffix) {
    tensor_name full = {{0}};
    const char *pattern = nn_is_gguf(loader) ? name.gguf : name.hugging_face, *start = "";
    if (!pattern)
        return full;
    if (loader->body && strncmp(pattern, "model.", 6) == 0) {
        start = loader->body;
        pattern += 6;
    } else if (loader->body && strcmp(loader->body, "language_model.model.") == 0) {
        start = "language_model.";
    }
    const char *mark = strchr(pattern, '#'), *dot = *suffix ? "." : "";
    if (mark)
        snprintf(full.text, sizeof full.text, "%s%.*s%u%s%s%s", start, (int)(mark - pattern), pattern, loader->layer,
                 mark + 1, dot, suffix);
    else
        snprintf(full.text, sizeof full.text, "%s%s%s%s", start, pattern, dot, suffix);
    return full;
}

void nn_find_body(nn_loader *loader, nn_name name) {
    static const char *const bodies[] = {
        "model.", "model.language_model.", "language_model.model.", "model.text_model.", "transformer.", "bert.", ""};
    for (size_t i = 0; !nn_is_gguf(loader) && i < COUNT_OF(bodies); i++) {
        loader->body = bodies[i];
        if (nn_find(loader, name, "weight"))
            return;
    }
    loader->body = NULL;
}

const checkpoint_tensor *nn_find(const nn_loader *loader, nn_name name, const char *suffix) {
    tensor_name full = spell(loader, name, suffix);
    return full.text[0] ? checkpoint_find(loader->source, full.text) : NULL;
}

uint32_t nn_rows_of(const nn_loader *loader, nn_name name) {
    const checkpoint_tensor *tensor = nn_find(loader, name, "weight");
    return tensor && tensor->shape[1] >= 1 && tensor->shape[1] <= NN_MAX_SIZE ? (uint32_t)tensor->shape[1] : 1;
}

static void reject_format(nn_loader *loader, const checkpoint_tensor *tensor) {
    text known = {0};
    for (const quant_format *const *format = quant_formats; *format; format++)
        text_printf(&known, "%s%s", known.length ? ", " : "", (*format)->name);
    LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                "tensor %s is stored as %s, which is not supported; use a file with only %s", tensor->name,
                tensor->type, text_string(&known));
    text_free(&known);
}

nn_upload nn_expect(nn_loader *loader, nn_name name, const char *suffix, uint32_t columns, uint32_t rows) {
    bool rows_first = columns == 1 || loader->transposed;
    const uint64_t expected[4] = {rows_first ? rows : columns, rows_first ? columns : rows, 1, 1};
    return nn_expect_shaped(loader, name, suffix, columns, rows, expected);
}

nn_upload nn_expect_shaped(nn_loader *loader, nn_name name, const char *suffix, uint32_t columns, uint32_t rows,
                           const uint64_t expected[4]) {
    nn_upload upload = {
        .source = nn_find(loader, name, suffix), .format = &quant_f32, .columns = columns, .rows = rows};
    const checkpoint_tensor *tensor = upload.source;
    if (!tensor) {
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "the model has no tensor %s; it is incomplete, or a variant of %s that is "
                    "not supported",
                    spell(loader, name, suffix).text, loader->architecture);
        return upload;
    }
    const quant_format *format = quant_find(tensor->type);
    upload.transposed = loader->transposed && columns > 1;
    bool rows_first = columns == 1 || upload.transposed;
    if (memcmp(tensor->shape, expected, sizeof tensor->shape) != 0)
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "tensor %s is %" PRIu64 " x %" PRIu64 " x %" PRIu64 ", but the model's settings call for %" PRIu64
                    " x %" PRIu64 " x %" PRIu64 "; download or convert the model again",
                    tensor->name, tensor->shape[0], tensor->shape[1], tensor->shape[2], expected[0], expected[1],
                    expected[2]);
    else if (!format)
        reject_format(loader, tensor);
    else if ((rows_first && format->integer) || (columns > 1 && columns % quant_piece_values(format) != 0))
        LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                    "tensor %s is not supported: vectors must be floats, and a matrix's "
                    "width a multiple of 8",
                    tensor->name);
    else
        upload.format = format;
    return upload;
}

const quant_format *nn_gpu_format(const nn_loader *loader, const nn_upload *upload) {
    const quant_format *wanted = loader->quantize_to;
    return wanted && !upload->format->integer && upload->columns % wanted->block_values == 0 ? wanted : upload->format;
}

bool nn_fits_binding(const nn_loader *loader, const quant_format *format, uint32_t columns, uint64_t rows) {
    uint64_t limit = MIN(loader->caps.max_binding_bytes, loader->caps.max_buffer_bytes);
    return quant_gpu_bytes(format, columns * rows) <= MIN(limit, 1024 * MIB);
}

const nn_matrix *nn_reserve(nn_loader *loader, const quant_format *format, uint32_t columns, uint32_t rows) {
    if (!nn_fits_binding(loader, format, columns, columns == 1 ? rows : MIN(rows, PART_ROW_MULTIPLE)))
        LOADER_FAIL(loader, GNL_ERROR_LIMIT,
                    "the device's bindings are too small for a %u x %u matrix; raise "
                    "maxStorageBufferBindingSize",
                    columns, rows);
    nn_matrix *matrix = nn_allocate(loader, 1, sizeof *matrix);
    if (!matrix)
        return NULL;
    *matrix = (nn_matrix){.format = format, .columns = columns, .rows = rows, .part_rows = rows};
    for (uint32_t parts = 2; !nn_fits_binding(loader, format, columns, matrix->part_rows); parts++)
        matrix->part_rows = ROUND_UP(CEIL_DIV(rows, parts), PART_ROW_MULTIPLE);
    matrix->part_count = CEIL_DIV(rows, matrix->part_rows);
    matrix->parts = nn_allocate(loader, matrix->part_count, sizeof *matrix->parts);
    if (!matrix->parts ||
        !ARRAY_RESERVE(loader->ranges, loader->range_capacity, loader->range_count + matrix->part_count)) {
        run_out_of_memory(loader);
        return NULL;
    }
    for (uint32_t p = 0; p < matrix->part_count; p++) {
        matrix->parts[p].bytes = quant_gpu_bytes(format, (uint64_t)columns * nn_part_rows(matrix, p));
        loader->ranges[loader->range_count++] = &matrix->parts[p];
    }
    return matrix;
}

void nn_queue(nn_loader *loader, nn_upload upload) {
    if (nn_failed(loader))
        return;
    if (ARRAY_RESERVE(loader->uploads, loader->upload_capacity, loader->upload_count + 1))
        loader->uploads[loader->upload_count++] = upload;
    else
        run_out_of_memory(loader);
}

void nn_queue_into(nn_loader *loader, nn_upload upload, const nn_matrix *target, uint32_t first_row) {
    upload.target = target;
    upload.first_row = first_row;
    nn_queue(loader, upload);
}

const nn_matrix *nn_load_matrix(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows) {
    nn_upload upload = nn_expect(loader, name, "weight", columns, rows);
    upload.target = nn_reserve(loader, columns == 1 ? &quant_f32 : nn_gpu_format(loader, &upload), columns, rows);
    nn_queue(loader, upload);
    return upload.target;
}

const nn_matrix *nn_load_floats(nn_loader *loader, nn_upload upload) {
    upload.target = nn_reserve(loader, &quant_f32, 1, upload.rows);
    nn_queue(loader, upload);
    return upload.target;
}
