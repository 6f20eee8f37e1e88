// The rows that views were encoded to, kept on the host so that a picture sent again is not encoded again.
#pragma once

#include "base/error.h"
#include "session/spans.h"

enum { VIEW_CACHE_MIB = 256, VIEW_CACHE_VIEWS = 1024 };

typedef struct view_key {
    uint64_t digest[DIGEST_WORDS];
    uint64_t space; // as in a cache_claim
    uint64_t owner; // if set, it serves only this one, and goes as soon as it is not needed
    uint32_t width, height;
} view_key;

typedef struct cached_view {
    struct cached_view *older;
    view_key key;
    size_t bytes;
    bool ready;  // its values have arrived
    bool needed; // it may not be dropped
    float values[];
} cached_view;

// Zero is empty.
typedef struct view_cache {
    cached_view *newest;
} view_cache;

// NULL when absent. What it finds counts as the newest.
cached_view *view_cache_find(view_cache *cache, const view_key *key);
// A needed view with room for so many floats. Call view_cache_trim to keep within the limits.
cached_view *view_cache_add(view_cache *cache, const view_key *key, size_t floats, gnl_error *error);
// Of the views that are not needed, drops those that have no values or an owner, and the oldest past the limits. The
// newest stays however large it is.
void view_cache_trim(view_cache *cache);
void view_cache_free(view_cache *cache);
