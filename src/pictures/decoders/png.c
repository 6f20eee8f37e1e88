#include "pictures/decoders/decoders.h"

#include <png.h>

typedef struct png_job {
    const picture_file *file;
    size_t taken;
    gnl_error *error;
} png_job;

static void stop(png_structp reader, png_const_charp cause) {
    const png_job *job = png_get_error_ptr(reader);
    picture_file_damaged(job->file, cause, job->error);
    png_longjmp(reader, 1);
}

static void ignore_warning(png_structp reader, png_const_charp warning) {
    (void)reader;
    (void)warning;
}

static void take_bytes(png_structp reader, png_bytep into, size_t count) {
    png_job *job = png_get_io_ptr(reader);
    if (count > job->file->bytes.length - job->taken)
        png_error(reader, "the file ends early");
    memcpy(into, job->file->bytes.data + job->taken, count);
    job->taken += count;
}

// libpng's simple interface would take 16 bits for linear light, and brighten them.
static bool read_pixels(png_structp reader, png_infop info, png_job *job, bitmap *picture) {
    png_set_read_fn(reader, job, take_bytes);
    // Text and colour profiles play no part, and may inflate to any size.
    png_set_keep_unknown_chunks(reader, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(reader, info);
    if (!check_stored_size(job->file, png_get_image_width(reader, info), png_get_image_height(reader, info),
                           job->error))
        return false;
    png_set_expand(reader);
    png_set_strip_16(reader);
    png_set_gray_to_rgb(reader);
    int passes = png_set_interlace_handling(reader);
    png_read_update_info(reader, info);
    unsigned channels = png_get_channels(reader, info);
    if (!bitmap_create(picture, job->file->stored, channels, job->error))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < picture->size.height; y++)
            png_read_row(reader, picture->pixels + y * picture->size.width * channels, NULL);
    if (channels == 4)
        bitmap_flatten(picture);
    return true;
}

static bool try_to_read(png_structp reader, png_infop info, png_job *job, bitmap *picture) {
    if (setjmp(png_jmpbuf(reader)))
        return false;
    return read_pixels(reader, info, job, picture);
}

bool decode_png(const picture_file *file, bitmap *picture, gnl_error *error) {
    png_job job = {.file = file, .error = error};
    png_structp reader = png_create_read_struct(PNG_LIBPNG_VER_STRING, &job, stop, ignore_warning);
    png_infop info = reader ? png_create_info_struct(reader) : NULL;
    bool read = info ? try_to_read(reader, info, &job, picture) : FAIL_MEMORY(error);
    png_destroy_read_struct(&reader, &info, NULL);
    return read;
}
