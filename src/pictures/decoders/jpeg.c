#include "pictures/decoders/decoders.h"

#include <setjmp.h>
#include <stdio.h>

// In this order: jpeglib.h needs FILE, and the numbers in jerror.h depend on its version.
#include <jpeglib.h>

#include <jerror.h>

// Each scan passes over the whole picture, however few bytes it has. Encoders write about ten.
enum { MAX_SCANS = 100 };

typedef struct jpeg_job {
    struct jpeg_decompress_struct reader; // first, so that the callbacks find the rest
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf exit;
    const picture_file *file;
    gnl_error *error;
} jpeg_job;

static void stop(j_common_ptr reader) {
    jpeg_job *job = (jpeg_job *)reader;
    char cause[JMSG_LENGTH_MAX];
    job->errors.format_message(reader, cause);
    if (job->errors.msg_code == JERR_OUT_OF_MEMORY)
        error_set(job->error, GNL_ERROR_MEMORY, "there is no memory to decode the picture; scale it down");
    else
        picture_file_damaged(job->file, cause, job->error);
    longjmp(job->exit, 1);
}

// libjpeg would fill what is missing with grey. Its other warnings are about quirks of cameras, and a picture of one
// scan that lacks only its end marker is whole.
static void hear_warning(j_common_ptr reader, int level) {
    const jpeg_job *job = (jpeg_job *)reader;
    int code = job->errors.msg_code;
    bool scans_may_follow = job->reader.progressive_mode || job->reader.comps_in_scan < job->reader.num_components;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
                      (code == JWRN_JPEG_EOF && (scans_may_follow || job->reader.arith_code))))
        stop(reader);
}

static void count_scans(j_common_ptr reader) {
    jpeg_job *job = (jpeg_job *)reader;
    if (job->reader.input_scan_number <= MAX_SCANS)
        return;
    error_set(job->error, GNL_ERROR_LIMIT, "the JPEG picture has over %d scans; save it again", MAX_SCANS);
    longjmp(job->exit, 1);
}

// Files hold the inks inverted, as Photoshop wrote them.
static void inks_to_rgb(uint8_t *rgb, const uint8_t *inks, uint32_t width) {
    for (; width; width--, rgb += 3, inks += 4)
        for (int channel = 0; channel < 3; channel++)
            rgb[channel] = (uint8_t)((inks[channel] * inks[3] + 127) / 255);
}

static bool read_pixels(jpeg_job *job, bitmap *picture) {
    struct jpeg_decompress_struct *reader = &job->reader;
    jpeg_create_decompress(reader);
    reader->progress = &job->progress;
    jpeg_mem_src(reader, (const uint8_t *)job->file->bytes.data, (unsigned long)job->file->bytes.length);
    jpeg_read_header(reader, TRUE);
    if (!check_stored_size(job->file, reader->image_width, reader->image_height, job->error))
        return false;
    if (reader->data_precision != 8)
        return FAIL(job->error, GNL_ERROR_UNSUPPORTED, "the JPEG picture has %d bits to a sample; save it with 8",
                    reader->data_precision);
    bool has_inks = reader->num_components == 4;
    reader->out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(reader);
    if (!bitmap_create(picture, job->file->stored, 3, job->error))
        return false;
    uint32_t width = picture->size.width;
    JSAMPARRAY inks = reader->mem->alloc_sarray((j_common_ptr)reader, JPOOL_IMAGE, width * 4, 1);
    for (size_t y = 0; y < picture->size.height; y++) {
        JSAMPROW row = picture->pixels + y * width * 3;
        jpeg_read_scanlines(reader, has_inks ? inks : &row, 1);
        if (has_inks)
            inks_to_rgb(row, *inks, width);
    }
    return true;
}

static bool try_to_read(jpeg_job *job, bitmap *picture) {
    if (setjmp(job->exit))
        return false;
    return read_pixels(job, picture);
}

bool decode_jpeg(const picture_file *file, bitmap *picture, gnl_error *error) {
    jpeg_job job = {.progress.progress_monitor = count_scans, .file = file, .error = error};
    job.reader.err = jpeg_std_error(&job.errors);
    job.errors.error_exit = stop;
    job.errors.emit_message = hear_warning;
    bool read = try_to_read(&job, picture);
    jpeg_destroy_decompress(&job.reader);
    return read;
}
