// Which positions the KV cache holds, and for whom: the one interface to a plain cache (history.h) and a paged one
// (pages.h). This is the host's side alone.
#pragma once

#include "session/history.h"
#include "session/pages.h"

// One sequence, as the cache sees it. Set the members before `pages`.
typedef struct cache_claim {
    spanned_text text;
    uint64_t space; // sequences share positions only within one; it covers their scope and adapter
    bool fresh;     // it takes nothing from the cache, and leaves nothing in it
    bool long_rope; // its keys are turned by LongRoPE's long factors
    page_list pages;
} cache_claim;

// How far a sequence has come.
typedef struct claim_progress {
    uint32_t known;  // the positions whose inputs the host has
    uint32_t queued; // those whose step has been queued, which may be more
} claim_progress;

typedef struct prefix_cache prefix_cache;

typedef struct cache_policy {
    // Takes room for a prompt of `length`, and sets `start` past what the cache holds of it; its last position always
    // runs. False, with nothing taken, unless each of the `others` that run could still grow.
    bool (*resume)(prefix_cache *cache, cache_claim *claim, uint32_t length, uint32_t others, uint32_t *start);
    // False when no room is left for the positions before `end`.
    bool (*reserve)(prefix_cache *cache, cache_claim *claim, uint32_t end);
    // Notes a step from `first` to what is queued, and tells its recurrent layers where to resume and what to keep.
    state_route (*advance)(prefix_cache *cache, cache_claim *claim, uint32_t slot, uint32_t first, claim_progress at);
    // Gives the room back. What was computed stays for later prompts, or unless it is `over`, for this one.
    void (*release)(prefix_cache *cache, cache_claim *claim, claim_progress at, bool over);
} cache_policy;

// Zero is empty.
struct prefix_cache {
    const cache_policy *policy;
    const nn_cache *rows;
    history history; // of a plain cache
    page_pool pool;  // of a paged one
};

// For `slots` sequences at once, and so many `snapshots` of a paged cache. After a failure, free it as usual.
bool prefix_cache_create(prefix_cache *cache, const nn_cache *rows, uint32_t slots, uint32_t snapshots,
                         gnl_error *error);
void prefix_cache_free(prefix_cache *cache);
// The part of a paged cache that running sequences hold.
uint32_t prefix_cache_used_tokens(const prefix_cache *cache);
// While no sequence runs. Forgets all but the first `length` positions of a plain cache, and returns how many are left.
// A paged one forgets everything.
uint32_t prefix_cache_truncate(prefix_cache *cache, uint32_t length);

// For a sequence of at most `length` positions. Close it even if this fails.
bool claim_open(cache_claim *claim, prefix_cache *cache, uint32_t length, gnl_error *error);
void claim_close(cache_claim *claim);
// Whether one could use what the other computes of the positions before `end`.
bool claims_share(const cache_claim *a, const cache_claim *b, uint32_t end);
