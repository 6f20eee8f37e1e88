#include "session/view_cache.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

cached_view *view_cache_find(view_cache *cache, const view_key *key) {
    cached_view **link = &cache->newest;
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->older;
    cached_view *found = *link;
    if (found) {
        *link = found->older;
        found->older = cache->newest;
        cache->newest = found;
    }
    return found;
}

cached_view *view_cache_add(view_cache *cache, const view_key *key, size_t floats, gnl_error *error) {
    cached_view *view = malloc(sizeof *view + floats * sizeof(float));
    if (!view) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    *view = (cached_view){.older = cache->newest, .key = *key, .bytes = floats * sizeof(float), .needed = true};
    return cache->newest = view;
}

void view_cache_trim(view_cache *cache) {
    uint64_t bytes = 0, count = 0;
    for (cached_view **link = &cache->newest; *link;) {
        cached_view *view = *link;
        bool fits = !count || (bytes + view->bytes <= VIEW_CACHE_MIB * MIB && count < VIEW_CACHE_VIEWS);
        if (view->needed || (view->ready && !view->key.owner && fits)) {
            bytes += view->bytes;
            count++;
            link = &view->older;
        } else {
            *link = view->older;
            free(view);
        }
    }
}

void view_cache_free(view_cache *cache) {
    while (cache->newest) {
        cached_view *view = cache->newest;
        cache->newest = view->older;
        free(view);
    }
}
