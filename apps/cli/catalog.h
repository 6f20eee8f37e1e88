// The models that a server offers: those that were named, those in a folder, or all that are downloaded. They are
// settled at the start, so no request can name a path or cause a download.
#pragma once

#include "options.h"
#include "server/allotment.h"

#include <jansson.h>

typedef struct catalog_entry {
    text name;
    char *path;
    bool named;      // by the user, so a fault of it is an error; others are only left out
    json_t *listing; // as /v1/models lists it
    model_demand demand;
    allotment share;
    char share_word[16]; // for its worker's command line
} catalog_entry;

// Zero is empty.
typedef struct catalog {
    catalog_entry *entries;
    size_t count, capacity;
} catalog;

// From `call->models`, downloading those that it must. `alias` may be NULL. On success there is at least one.
bool catalog_gather(catalog *self, invocation *call, const char *alias, gnl_error *error);
// For several models. Gives each its share of the device, and tells the user.
bool catalog_share(catalog *self, const char *device, memory_pool pool, asked_sizes asked, gnl_error *error);
void catalog_free(catalog *self);
