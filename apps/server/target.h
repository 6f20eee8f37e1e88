// What the front needs to know of a request's body: the model that it is for, and how long to keep that loaded.
#pragma once

#include "protocols/wire.h"
#include "server/server.h"

typedef struct target {
    uint32_t model; // among the server's
    double keep_alive_seconds;
} target;

// Returns 0, or else the HTTP status of the refusal. `asked` is NULL for a path that the front answers.
unsigned target_read(const server_desc *desc, const endpoint *asked, span body, target *found, api_error *error);
// The same for a name alone. It may leave out what no other model needs to be told from this one.
unsigned target_find(const server_desc *desc, span name, uint32_t *model, api_error *error);

// The JSON of an object's member, or no data. It passes over the rest unparsed, as that could take 50 times its size.
span target_json_member(span object, const char *name);
