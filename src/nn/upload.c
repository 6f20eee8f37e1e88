#include "nn/upload.h"

#include "base/array.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

// Whole heads, and a multiple of 4 rows so that every plane is written in whole words.
static uint32_t transfer_rows(const nn_upload *upload, uint32_t row, uint32_t bytes) {
    if (upload->transposed)
        return upload->rows;
    if (upload->run > 1)
        return upload->run;
    uint64_t unit = upload->pairing.head_size ? upload->pairing.head_size : 4;
    uint64_t units =
        bytes / quant_file_bytes(upload->field ? upload->target->format : upload->format, unit * upload->columns);
    return (uint32_t)MIN(MAX(units, 1) * unit, upload->rows - row);
}

// A checkpoint keeps its tensors in the order of their bytes.
static int compare_sources(const void *a, const void *b) {
    const checkpoint_tensor *left = ((const nn_upload *)a)->source, *right = ((const nn_upload *)b)->source;
    return (left > right) - (left < right);
}

void nn_sort_uploads(nn_loader *loader) {
    qsort(loader->uploads, loader->upload_count, sizeof *loader->uploads, compare_sources);
}

bool nn_is_uploaded(const nn_loader *loader, const checkpoint_tensor *tensor) {
    const nn_upload key = {.source = tensor};
    return bsearch(&key, loader->uploads, loader->upload_count, sizeof key, compare_sources) != NULL;
}

uint64_t nn_upload_bytes(const nn_upload *upload) {
    return quant_file_bytes(upload->format, (uint64_t)upload->rows * upload->columns);
}

static uint64_t with_gaps(const nn_upload *upload, uint64_t row) {
    return upload->run ? row + row / upload->run * upload->run : row;
}

bool nn_transfer_next(const nn_loader *loader, nn_upload_cursor *cursor, uint32_t bytes, nn_transfer *transfer) {
    if (cursor->upload == loader->upload_count)
        return false;
    const nn_upload *upload = transfer->upload = &loader->uploads[cursor->upload];
    transfer->row = cursor->row;
    transfer->rows = transfer_rows(upload, transfer->row, bytes);
    uint64_t row_bytes = quant_file_bytes(upload->format, upload->columns);
    transfer->read = (checkpoint_read){.file = upload->source->file,
                                       .offset = upload->source->offset +
                                                 (upload->source_row + with_gaps(upload, transfer->row)) * row_bytes,
                                       .bytes = (size_t)((with_gaps(upload, transfer->rows - 1) + 1) * row_bytes)};
    transfer->read.of_adapter = upload->adapter != UPLOAD_MODEL;
    if (upload->transposed) {
        transfer->read.bytes = (size_t)(upload->source->bytes / upload->source->shape[2]);
        transfer->read.offset = upload->source->offset + (uint64_t)upload->slab * transfer->read.bytes;
    }
    cursor->row += transfer->rows;
    if (cursor->row == upload->rows)
        *cursor = (nn_upload_cursor){.upload = cursor->upload + 1};
    return true;
}

static uint32_t source_row(nn_pairing pairing, uint32_t row) {
    uint32_t in_head = pairing.head_size ? row % pairing.head_size : 0;
    if (in_head >= pairing.rotated)
        return row;
    return row - in_head + in_head / 2 + in_head % 2 * (pairing.rotated / 2);
}

static const uint8_t *gather_column(const nn_upload *upload, const uint8_t *bytes, uint32_t column, uint8_t *row) {
    size_t size = (size_t)quant_file_bytes(upload->format, 1), stride = (size_t)upload->source->shape[0] * size;
    for (size_t i = 0; i < upload->columns; i++)
        memcpy(row + i * size, bytes + i * stride + column * size, size);
    return row;
}

static void add_offset(uint8_t *bytes, float offset) {
    float value;
    memcpy(&value, bytes, sizeof value);
    value += offset;
    memcpy(bytes, &value, sizeof value);
}

static void widen(const nn_upload *upload, const uint8_t *stored, uint8_t *blocks) {
    const quant_format *format = upload->target->format;
    memset(blocks, 0, (size_t)quant_file_bytes(format, upload->columns));
    for (size_t i = 0; i < upload->columns / format->block_values; i++)
        upload->field->place(stored + i * upload->format->block_bytes, blocks + i * format->block_bytes);
}

// The rows in the target's format and order, still as blocks. NULL when memory runs out.
static const uint8_t *convert(struct transfer_bytes *room, const nn_upload *upload, const uint8_t *bytes,
                              uint32_t rows) {
    const quant_format *from = upload->format, *to = upload->target->format;
    bool padded = upload->target->columns > upload->columns;
    if (from == to && !padded && upload->run != 1 && !upload->pairing.rotated && !upload->transposed &&
        upload->offset == 0)
        return bytes;
    size_t from_bytes = (size_t)quant_file_bytes(from, upload->columns);
    size_t to_bytes = (size_t)quant_file_bytes(to, padded ? upload->target->columns : upload->columns);
    if (!ARRAY_RESERVE(room->bytes, room->capacity, rows * to_bytes + from_bytes))
        return NULL;
    for (uint32_t row = 0; row < rows; row++) {
        const uint8_t *in = upload->transposed
                                ? gather_column(upload, bytes, upload->source_row + (uint32_t)with_gaps(upload, row),
                                                room->bytes + rows * to_bytes)
                                : bytes + with_gaps(upload, source_row(upload->pairing, row)) * from_bytes;
        uint8_t *out = room->bytes + row * to_bytes;
        if (padded)
            memset(out, 0, to_bytes);
        if (from == to)
            memcpy(out, in, from_bytes);
        else if (upload->field)
            widen(upload, in, out);
        else
            quant_convert(from, in, upload->columns, to, out);
        if (upload->offset != 0)
            add_offset(out, upload->offset);
    }
    return room->bytes;
}

// The same for an adapter's rows, which are scaled, and filled up with zeros. Quantizing would hide a NaN.
static const uint8_t *convert_adapter(struct transfer_bytes *room, const nn_upload *upload, const uint8_t *bytes,
                                      uint32_t rows, bool *finite) {
    const nn_matrix *target = upload->target;
    size_t from_bytes = (size_t)quant_file_bytes(upload->format, upload->columns);
    size_t to_bytes = (size_t)quant_file_bytes(target->format, target->columns);
    float *values = calloc(target->columns, sizeof *values);
    bool roomy = values && ARRAY_RESERVE(room->bytes, room->capacity, rows * to_bytes);
    for (uint32_t row = 0; roomy && *finite && row < rows; row++) {
        quant_decode(upload->format, bytes + with_gaps(upload, source_row(upload->pairing, row)) * from_bytes,
                     upload->columns, values);
        for (uint32_t i = 0; i < upload->columns; i++) {
            *finite &= fabsf(values[i]) <= 65504;
            values[i] *= upload->adapter == UPLOAD_ADAPTER_UP ? upload->scale : 1;
        }
        if (*finite)
            quant_convert(&quant_f32, (const uint8_t *)values, target->columns, target->format,
                          room->bytes + row * to_bytes);
    }
    free(values);
    return roomy ? room->bytes : NULL;
}

static bool add_write(nn_transfer *transfer, gpu_range part, uint64_t offset, uint64_t bytes, const uint8_t *from) {
    if (!ARRAY_RESERVE(transfer->writes, transfer->write_capacity, transfer->write_count + 1))
        return false;
    transfer->writes[transfer->write_count++] =
        (struct transfer_write){{part.buffer, part.offset + offset, bytes}, (size_t)(from - transfer->planes.bytes)};
    return true;
}

// Repacks `rows` rows that lie within one part. False when memory runs out.
static bool add_rows(nn_transfer *transfer, uint32_t first_row, uint32_t rows, const uint8_t *blocks) {
    const nn_upload *upload = transfer->upload;
    const nn_matrix *matrix = upload->target;
    const quant_format *format = matrix->format;
    size_t values = (size_t)rows * matrix->columns, start = transfer->planes.length;
    transfer->planes.length += (size_t)ROUND_UP(quant_gpu_bytes(format, values), 16);
    if (!ARRAY_RESERVE(transfer->planes.bytes, transfer->planes.capacity, transfer->planes.length))
        return false;
    uint8_t *planes[QUANT_MAX_PLANES];
    for (unsigned p = 0; p < QUANT_MAX_PLANES; p++)
        planes[p] = transfer->planes.bytes + start + quant_plane_offset(format, values, p);
    quant_repack(format, blocks, values, planes);

    uint32_t part = first_row / matrix->part_rows;
    uint64_t part_values = (uint64_t)nn_part_rows(matrix, part) * matrix->columns;
    uint64_t blocks_before = (uint64_t)(first_row % matrix->part_rows) * matrix->columns / format->block_values;
    if (format->codebook && blocks_before == 0) {
        quant_write_codebook(format, transfer->planes.bytes + start);
        if (!add_write(transfer, matrix->parts[part], 0, quant_plane_offset(format, 0, 0),
                       transfer->planes.bytes + start))
            return false;
    }
    for (unsigned p = 0; p < QUANT_MAX_PLANES && format->plane_bytes[p]; p++) {
        if (upload->field && p != upload->field->plane)
            continue;
        size_t bytes = values / format->block_values * format->plane_bytes[p];
        uint64_t offset = quant_plane_offset(format, part_values, p) + blocks_before * format->plane_bytes[p];
        memset(planes[p] + bytes, 0, ROUND_UP(bytes, 4) - bytes);
        if (!add_write(transfer, matrix->parts[part], offset, ROUND_UP(bytes, 4), planes[p]))
            return false;
    }
    return true;
}

// Kernels carry a matrix's NaN on to the logits, where it is reported, but may round a vector's away.
static bool check_vector(const nn_upload *upload, const uint8_t *floats, uint32_t count, gnl_error *error) {
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, floats + i * sizeof value, sizeof value);
        if (isnan(value) || (isinf(value) && !upload->may_be_infinite))
            return FAIL(error, GNL_ERROR_FORMAT,
                        "tensor %s is not finite, so the model is likely corrupt; download or convert it again",
                        upload->source->name);
    }
    return true;
}

bool nn_transfer_prepare(nn_transfer *transfer, const uint8_t *bytes, gnl_error *error) {
    const nn_upload *upload = transfer->upload;
    transfer->write_count = transfer->planes.length = 0;
    if (upload->host) {
        quant_decode(upload->format, bytes, (size_t)transfer->rows * upload->columns,
                     upload->host + (size_t)transfer->row * upload->columns);
        return true;
    }
    const nn_matrix *matrix = upload->target;
    bool finite = true;
    const uint8_t *blocks = upload->adapter
                                ? convert_adapter(&transfer->converted, upload, bytes, transfer->rows, &finite)
                                : convert(&transfer->converted, upload, bytes, transfer->rows);
    if (!blocks)
        return FAIL_MEMORY(error);
    if (!finite)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "the adapter's tensor %s has values that are not finite, or past 65,504; download or train the "
                    "adapter again",
                    upload->source->name);
    if (matrix->columns == 1 && matrix->format == &quant_f32 && !check_vector(upload, blocks, transfer->rows, error))
        return false;
    for (uint32_t first_row = upload->first_row + transfer->row, end = first_row + transfer->rows; first_row < end;) {
        uint32_t part_rows = MIN(end - first_row, matrix->part_rows - first_row % matrix->part_rows);
        if (!add_rows(transfer, first_row, part_rows, blocks))
            return FAIL_MEMORY(error);
        blocks += quant_file_bytes(matrix->format, (uint64_t)part_rows * matrix->columns);
        first_row += part_rows;
    }
    return true;
}

bool nn_transfer_send(const nn_transfer *transfer, gnl_device *device, gnl_error *error) {
    for (size_t i = 0; i < transfer->write_count; i++)
        if (!gpu_write(device, transfer->writes[i].to, transfer->planes.bytes + transfer->writes[i].from, error))
            return false;
    return gpu_submit(device, &(gpu_work){0}, error);
}

void nn_transfer_free(nn_transfer *transfer) {
    free(transfer->converted.bytes);
    free(transfer->planes.bytes);
    free(transfer->writes);
    *transfer = (nn_transfer){0};
}
