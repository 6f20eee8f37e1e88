// The exports for pictures, which web/src/sight.ts drives.
//
// A browser decodes only asynchronously. So a request's files are first offered to the host, which has their pixels
// ready by the time that core_request asks for them.
#include "../core.h"
#include "chat/request_json.h"
#include "pictures/list.h"

void IMPORT(offer_picture)(size_t number, const char *bytes, size_t length);
// Writes RGBA. False when the file could not be decoded to this size.
bool IMPORT(take_picture)(size_t number, uint8_t *pixels, uint32_t width, uint32_t height);

bool picture_decode(const picture_file *file, bitmap *picture, gnl_error *error) {
    if (!bitmap_create(picture, file->stored, 4, error))
        return false;
    if (!host_take_picture(file->number, picture->pixels, file->stored.width, file->stored.height))
        return picture_file_damaged(file, "its pixels cannot be decoded", error);
    bitmap_flatten(picture);
    return true;
}

// Browsers differ in the formats whose EXIF they heed, so none gets to see it. A PNG chunk has a checksum, and goes
// whole.
static void drop_exif(text *bytes, const picture_file *file) {
    enum { CHUNK_HEAD = 8, CHUNK_TAIL = 4 };
    if (!file->exif.data)
        return;
    size_t start = (size_t)(file->exif.data - bytes->data), end = start + file->exif.length + CHUNK_TAIL;
    memset(bytes->data + start, 0, file->exif.length);
    if (file->format == PICTURE_PNG && end <= bytes->length) {
        memmove(bytes->data + start - CHUNK_HEAD, bytes->data + end, bytes->length - end);
        bytes->length -= end - start + CHUNK_HEAD;
    }
}

// Offers nothing of a request that is at fault: core_request then tells why.
void EXPORT(core_offer_pictures)(core *c, const char *request) {
    json_t *body = NULL;
    picture_list list = {0};
    bool fine = chat_request_parse(&body, request, &c->error) && picture_list_take(&list, body, NULL, &c->error) &&
                picture_list_open(&list, &c->error);
    for (listed_picture *picture = list.items; fine && picture < list.items + list.count; picture++) {
        drop_exif(&picture->bytes, &picture->file);
        host_offer_picture(picture->file.number, picture->bytes.data, picture->bytes.length);
    }
    picture_list_free(&list);
    json_decref(body);
}
