// The pictures of a conversation, in their order.
#pragma once

#include "gunnel/text.h"
#include "pictures/file.h"

#include <jansson.h>

// Of all pictures in a request. A small file may hold many, so this bounds the time to decode them.
#define PICTURES_MAX_PIXELS ((uint64_t)16 * GNL_MAX_PICTURE_PIXELS)

typedef struct listed_picture {
    size_t message, part; // where it stood
    size_t given_message; // as the caller counts them
    json_t *image_url;    // NULL when the caller gave a gnl_picture
    gnl_picture given;

    // Once it is opened:
    text bytes;        // of its address
    picture_file file; // unless it was given as pixels
    extent size;       // upright
} listed_picture;

// Zero is empty.
typedef struct picture_list {
    listed_picture *items;
    size_t count, capacity;
    size_t inserted; // set it before taking: the messages that were put before the caller's
} picture_list;

// Leaves a part {"type": "image"} in the conversation for each, as chat templates know them. `typed`, unless NULL, are
// the messages that the conversation was built from, and are borrowed. Free the list even if this fails.
bool picture_list_take(picture_list *list, json_t *conversation, const gnl_message *typed, gnl_error *error);
// Reads their addresses and headers, and checks the limits.
bool picture_list_open(picture_list *list, gnl_error *error);
void picture_list_free(picture_list *list);

// Puts the picture's place before the message of the error, and returns false. Damage counts as the
// caller's fault, as GNL_ERROR_FORMAT would blame the model's files.
bool picture_blame(const listed_picture *picture, gnl_error *error);
