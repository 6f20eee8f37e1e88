#include "pictures/file.h"

#include "base/numbers.h"
#include "gunnel/text.h"

#include <stdlib.h>

// ---- Bytes. What lies past the end reads as nothing, or as zeros. ----

static span slice(span bytes, uint64_t from, uint64_t length) {
    size_t start = (size_t)MIN(from, bytes.length);
    return (span){bytes.data + start, (size_t)MIN(length, bytes.length - start)};
}

static bool spells(span bytes, uint64_t at, const char *word) {
    return span_is(slice(bytes, at, strlen(word)), word);
}

static uint32_t integer_at(span bytes, uint64_t at, unsigned length, bool big_endian) {
    span digits = slice(bytes, at, length);
    uint32_t value = 0;
    for (unsigned i = 0; digits.length == length && i < length; i++)
        value = value << 8 | (uint8_t)digits.data[big_endian ? i : length - 1 - i];
    return value;
}

static uint32_t big(span bytes, uint64_t at, unsigned length) {
    return integer_at(bytes, at, length, true);
}

static uint32_t little(span bytes, uint64_t at, unsigned length) {
    return integer_at(bytes, at, length, false);
}

// ---- Headers ----

// EXIF is a TIFF directory, whose entries are a tag, a type, a count and a value.
static unsigned exif_orientation(span exif) {
    enum { ORIENTATION = 0x112, TYPE_LONG = 4, ENTRY_BYTES = 12 };
    span tiff = spells(exif, 0, "Exif") ? slice(exif, 6, UINT64_MAX) : exif;
    bool big_endian = spells(tiff, 0, "MM");
    uint64_t at = integer_at(tiff, 4, 4, big_endian) + UINT64_C(2);
    for (uint32_t left = integer_at(tiff, at - 2, 2, big_endian); left && at < tiff.length; left--, at += ENTRY_BYTES) {
        if (integer_at(tiff, at, 2, big_endian) != ORIENTATION)
            continue;
        uint32_t value =
            integer_at(tiff, at + 8, integer_at(tiff, at + 2, 2, big_endian) == TYPE_LONG ? 4 : 2, big_endian);
        return value >= 1 && value <= 8 ? value : 1;
    }
    return 1;
}

static void scan_jpeg(picture_file *file) {
    enum { APP1 = 0xe1, START_OF_SCAN = 0xda };
    const span bytes = file->bytes;
    for (uint64_t at = 2; at + 4 <= bytes.length;) {
        uint32_t marker = big(bytes, at + 1, 1);
        // Decoders pass over stray bytes, padding and markers that have no segment.
        if (big(bytes, at, 1) != 0xff || marker < 0xc0 || marker == 0xff || (marker >= 0xd0 && marker <= 0xd9)) {
            at++;
            continue;
        }
        if (marker == START_OF_SCAN)
            return;
        span segment = slice(bytes, at + 4, MAX(big(bytes, at + 2, 2), 2) - 2);
        bool is_frame = marker <= 0xcf && marker != 0xc4 && marker != 0xc8 && marker != 0xcc;
        if (is_frame && !file->stored.width)
            file->stored = (extent){big(segment, 3, 2), big(segment, 1, 2)};
        if (marker == APP1 && !file->exif.data && spells(segment, 0, "Exif"))
            file->exif = segment;
        at += 4 + segment.length;
    }
}

// A chunk is a length, a name, its data and a checksum.
static void scan_png(picture_file *file) {
    const span bytes = file->bytes;
    if (spells(bytes, 12, "IHDR"))
        file->stored = (extent){big(bytes, 16, 4), big(bytes, 20, 4)};
    for (uint64_t at = 8; at < bytes.length && !file->exif.data; at += UINT64_C(12) + big(bytes, at, 4))
        if (spells(bytes, at + 4, "eXIf"))
            file->exif = slice(bytes, at + 8, big(bytes, at, 4));
}

// A chunk is a name, a length and its data, padded to an even length. The first has the size.
static void scan_webp(picture_file *file) {
    enum { SIDE_BITS = 14, SIDE_MASK = (1 << SIDE_BITS) - 1 };
    const span bytes = file->bytes, first = slice(bytes, 20, 10);
    uint32_t lossless = little(first, 1, 4);
    if (spells(bytes, 12, "VP8X") && first.length == 10)
        file->stored = (extent){little(first, 4, 3) + 1, little(first, 7, 3) + 1};
    else if (spells(bytes, 12, "VP8L") && first.length >= 5)
        file->stored = (extent){(lossless & SIDE_MASK) + 1, (lossless >> SIDE_BITS & SIDE_MASK) + 1};
    else if (spells(bytes, 12, "VP8 "))
        file->stored = (extent){little(first, 6, 2) & SIDE_MASK, little(first, 8, 2) & SIDE_MASK};
    for (uint64_t at = 12; at < bytes.length && !file->exif.data;
         at += 8 + ROUND_UP((uint64_t)little(bytes, at + 4, 4), 2))
        if (spells(bytes, at, "EXIF"))
            file->exif = slice(bytes, at + 8, little(bytes, at + 4, 4));
}

static bool refuse_format(span bytes, gnl_error *error) {
    static const struct {
        uint8_t at;
        char magic[9], name[5];
    } others[] = {{0, "GIF8", "GIF"},      {4, "ftypavif", "AVIF"}, {4, "ftyphei", "HEIC"},
                  {4, "ftypmif1", "HEIF"}, {0, "II*", "TIFF"},      {0, "MM", "TIFF"},
                  {0, "BM", "BMP"},        {0, "%PDF", "PDF"},      {0, "<svg", "SVG"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (spells(bytes, others[i].at, others[i].magic))
            return FAIL(
                error, GNL_ERROR_UNSUPPORTED,
                "the picture is in the %s format; convert it to JPEG, PNG or WebP, as with `magick FILE out.png`",
                others[i].name);
    return FAIL(error, GNL_ERROR_FORMAT, "%s; give a JPEG, PNG or WebP file",
                bytes.length ? "this is no picture in a known format" : "the picture is empty");
}

bool picture_check_size(extent size, gnl_error *error) {
    return ((uint64_t)size.width * size.height <= GNL_MAX_PICTURE_PIXELS &&
            MAX(size.width, size.height) <= PICTURE_MAX_SIDE) ||
           FAIL(error, GNL_ERROR_LIMIT,
                "the picture has %u x %u pixels, and the limit is %d in all (8192 x 8192) and %d to a side; scale it "
                "down",
                size.width, size.height, GNL_MAX_PICTURE_PIXELS, PICTURE_MAX_SIDE);
}

bool picture_file_open(picture_file *file, span bytes, gnl_error *error) {
    *file = (picture_file){.bytes = bytes.length ? bytes : span_of("")};
    if (spells(file->bytes, 0, "\xff\xd8\xff")) {
        file->format = PICTURE_JPEG;
        scan_jpeg(file);
    } else if (spells(file->bytes, 0, "\x89PNG")) {
        file->format = PICTURE_PNG;
        scan_png(file);
    } else if (spells(file->bytes, 0, "RIFF") && spells(file->bytes, 8, "WEBP")) {
        file->format = PICTURE_WEBP;
        scan_webp(file);
    } else {
        return refuse_format(file->bytes, error);
    }
    file->orientation = file->exif.data ? exif_orientation(file->exif) : 1;
    if (!file->stored.width || !file->stored.height)
        return picture_file_damaged(file, "its header gives no size", error);
    return picture_check_size(file->stored, error);
}

extent picture_file_upright(const picture_file *file) {
    return file->orientation > 4 ? (extent){file->stored.height, file->stored.width} : file->stored;
}

bool picture_file_read(const picture_file *file, bitmap *picture, gnl_error *error) {
    *picture = (bitmap){0};
    return picture_decode(file, picture, error) && bitmap_orient(picture, file->orientation, error);
}

bool gnl_picture_decode(const void *bytes, size_t size, gnl_picture *picture, gnl_error *error) {
    if ((size && !bytes) || !picture)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_picture_decode was given NULL; pass a file's bytes, and a place for the picture");
    picture_file file;
    bitmap decoded = {0};
    if (!picture_file_open(&file, (span){bytes, size}, error) || !picture_file_read(&file, &decoded, error)) {
        free(decoded.pixels);
        return false;
    }
    *picture = (gnl_picture){.data = decoded.pixels,
                             .size = extent_area(decoded.size) * 3,
                             .width = decoded.size.width,
                             .height = decoded.size.height};
    return true;
}

bool picture_file_damaged(const picture_file *file, const char *cause, gnl_error *error) {
    static const char names[][5] = {[PICTURE_JPEG] = "JPEG", [PICTURE_PNG] = "PNG", [PICTURE_WEBP] = "WebP"};
    return FAIL(error, GNL_ERROR_FORMAT, "the %s picture is damaged or cut short (%.200s); save or copy it again",
                names[file->format], cause);
}
