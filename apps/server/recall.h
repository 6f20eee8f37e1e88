// What codecs keep for later requests, such as the conversation behind a previous_response_id. It lies in the front's
// memory, so it outlives workers. Any thread may call these.
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <uv.h>

enum { RECALL_MIB = 128 };

typedef struct recall {
    uv_mutex_t lock;
    json_t *records; // from ids to their JSON as text, the least recently used first
    size_t bytes, most_bytes;
} recall;

bool recall_open(recall *self, size_t most_bytes);
void recall_close(recall *self);
// `records` is a protocol_request's `kept`. Older ones make room.
void recall_keep(recall *self, span records);
// Appends a NUL to a JSON body, and then an object with each record whose id is one of the body's strings. So the front
// parses nothing, and need not know where a protocol names its ids.
void recall_attach(recall *self, text *body);
