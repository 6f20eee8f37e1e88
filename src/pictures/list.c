#include "pictures/list.h"

#include "base/array.h"
#include "base/json_values.h"
#include "pictures/address.h"

#include <inttypes.h>
#include <stdlib.h>

// ---- Taking. These return false when memory ran out. ----

static json_t *image_part(void) {
    return json_pack("{ss}", "type", "image");
}

static bool add(picture_list *list, listed_picture picture) {
    if (!ARRAY_RESERVE(list->items, list->capacity, list->count + 1))
        return false;
    json_incref(picture.image_url);
    picture.given_message = picture.message - list->inserted;
    list->items[list->count++] = picture;
    return true;
}

static bool take_parts(picture_list *list, json_t *parts, size_t message) {
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *image_url = member(json_array_get(parts, i), "image_url");
        if (image_url && (!add(list, (listed_picture){.message = message, .part = i, .image_url = image_url}) ||
                          json_array_set_new(parts, i, image_part())))
            return false;
    }
    return true;
}

static bool take_typed(picture_list *list, json_t *built, const gnl_message *typed, size_t message) {
    json_t *parts = json_array(), *words = member(built, "content");
    bool fine = parts != NULL;
    for (size_t i = 0; fine && i < typed->picture_count; i++) {
        const gnl_picture given = typed->pictures ? typed->pictures[i] : (gnl_picture){0};
        fine = add(list, (listed_picture){.message = message, .part = i, .given = given}) &&
               json_array_append_new(parts, image_part()) == 0;
    }
    if (fine && json_string_length(words))
        fine = json_array_append_new(parts, json_pack("{ss sO}", "type", "text", "text", words)) == 0;
    return json_object_set_new(built, "content", parts) == 0 && fine;
}

bool picture_list_take(picture_list *list, json_t *conversation, const gnl_message *typed, gnl_error *error) {
    const json_t *messages = member(conversation, "messages");
    for (size_t i = list->inserted; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        const gnl_message *own = typed ? &typed[i - list->inserted] : NULL;
        if (!(own && own->picture_count ? take_typed(list, message, own, i)
                                        : take_parts(list, member(message, "content"), i)))
            return FAIL_MEMORY(error);
    }
    return true;
}

// ---- Opening ----

// Some clients send the address itself, in place of the object around it.
static bool read_image_url(listed_picture *picture, gnl_error *error) {
    const json_t *given = picture->image_url, *url = json_is_string(given) ? given : member(given, "url");
    if (!json_is_string(url))
        return FAIL(error, GNL_ERROR_ARGUMENT, "\"image_url\" has no \"url\"; give it \"data:image/jpeg;base64,...\"");
    if (!address_read(string_span(url), &picture->bytes, error))
        return false;
    picture->given = (gnl_picture){.data = text_string(&picture->bytes),
                                   .size = picture->bytes.length,
                                   .low_detail = member_is(given, "detail", "low")};
    return true;
}

static bool open_picture(listed_picture *picture, size_t number, gnl_error *error) {
    const gnl_picture *given = &picture->given;
    if (picture->image_url && !read_image_url(picture, error))
        return false;
    if (!given->data)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the picture's data is NULL; give a file's bytes, or pixels");
    if (given->width || given->height) {
        picture->size = (extent){given->width, given->height};
        return picture_check_size(picture->size, error) &&
               ((given->size && given->size == extent_area(picture->size) * 3) ||
                FAIL(error, GNL_ERROR_ARGUMENT, "%u x %u pixels are not %zu bytes; give 3 for each, with no gaps",
                     given->width, given->height, given->size));
    }
    if (!picture_file_open(&picture->file, (span){given->data, given->size}, error))
        return false;
    picture->file.number = number;
    picture->size = picture_file_upright(&picture->file);
    return true;
}

bool picture_list_open(picture_list *list, gnl_error *error) {
    uint64_t pixels = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!open_picture(&list->items[i], i, error))
            return picture_blame(&list->items[i], error);
        pixels += extent_area(list->items[i].size);
    }
    return pixels <= PICTURES_MAX_PIXELS ||
           FAIL(error, GNL_ERROR_LIMIT,
                "the pictures have %" PRIu64 " pixels together, and the limit is %" PRIu64
                "; scale them down, or send fewer",
                pixels, PICTURES_MAX_PIXELS);
}

void picture_list_free(picture_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        json_decref(list->items[i].image_url);
        text_free(&list->items[i].bytes);
    }
    free(list->items);
    *list = (picture_list){0};
}

bool picture_blame(const listed_picture *picture, gnl_error *error) {
    return error && FAIL(error, error->status == GNL_ERROR_FORMAT ? GNL_ERROR_ARGUMENT : error->status,
                         "messages[%zu].%s[%zu]: %s", picture->given_message,
                         picture->image_url ? "content" : "pictures", picture->part, error->message);
}
