#include "session/prefix_cache.h"

#include "base/numbers.h"

#include <stdlib.h>

// ---- Plain ----

static bool resume_plain(prefix_cache *cache, cache_claim *claim, uint32_t length, uint32_t others, uint32_t *start) {
    (void)others;
    history *h = &cache->history;
    bool foreign = h->space != claim->space || h->long_rope != claim->long_rope;
    h->space = claim->space;
    h->long_rope = claim->long_rope;
    *start = history_resume(h, cache->rows, &claim->text, length, claim->fresh || foreign);
    return true;
}

static bool reserve_plain(prefix_cache *cache, cache_claim *claim, uint32_t end) {
    (void)cache, (void)claim, (void)end;
    return true;
}

static state_route advance_plain(prefix_cache *cache, cache_claim *claim, uint32_t slot, uint32_t first,
                                 claim_progress at) {
    (void)claim, (void)slot, (void)first;
    history_advance(&cache->history, at.queued);
    return cache->history.route;
}

static void release_plain(prefix_cache *cache, cache_claim *claim, claim_progress at, bool over) {
    (void)over;
    history_keep(&cache->history, cache->rows, &claim->text, claim->fresh ? 0 : at.known, at.queued);
}

// ---- Paged ----

// A page to spare for each of the others, or the newcomer would soon have to leave again.
static bool resume_paged(prefix_cache *cache, cache_claim *claim, uint32_t length, uint32_t others, uint32_t *start) {
    claim->pages.long_rope = claim->long_rope;
    return pages_resume(&cache->pool, &claim->pages, &claim->text, length, others, start);
}

static bool reserve_paged(prefix_cache *cache, cache_claim *claim, uint32_t end) {
    return pages_reserve(&cache->pool, &claim->pages, end);
}

static state_route advance_paged(prefix_cache *cache, cache_claim *claim, uint32_t slot, uint32_t first,
                                 claim_progress at) {
    pages_publish(&cache->pool, &claim->pages, &claim->text, MIN(at.known, at.queued));
    return pages_route(&cache->pool, &claim->pages, slot, first, at.queued);
}

static void release_paged(prefix_cache *cache, cache_claim *claim, claim_progress at, bool over) {
    if (claim->fresh && over)
        pages_unlist(&cache->pool, &claim->pages);
    else
        pages_publish(&cache->pool, &claim->pages, &claim->text, MIN(at.known, at.queued));
    pages_release(&cache->pool, &claim->pages);
}

// ---- Either ----

static const cache_policy plain = {resume_plain, reserve_plain, advance_plain, release_plain};
static const cache_policy paged = {resume_paged, reserve_paged, advance_paged, release_paged};

bool prefix_cache_create(prefix_cache *cache, const nn_cache *rows, uint32_t slots, uint32_t snapshots,
                         gnl_error *error) {
    *cache = (prefix_cache){.policy = rows->desc.paged_rows ? &paged : &plain, .rows = rows};
    if (rows->desc.paged_rows)
        return page_pool_create(&cache->pool, rows->desc.paged_rows / ATTENTION_PAGE, snapshots, slots, error);
    cache->history.keys = calloc(rows->desc.context, sizeof *cache->history.keys);
    return cache->history.keys || FAIL_MEMORY(error);
}

void prefix_cache_free(prefix_cache *cache) {
    page_pool_free(&cache->pool);
    free(cache->history.keys);
}

uint32_t prefix_cache_used_tokens(const prefix_cache *cache) {
    return (cache->pool.count - cache->pool.unused) * ATTENTION_PAGE;
}

uint32_t prefix_cache_truncate(prefix_cache *cache, uint32_t length) {
    pages_unlist_all(&cache->pool);
    history_truncate(&cache->history, cache->rows, length);
    return cache->history.length;
}

bool claim_open(cache_claim *claim, prefix_cache *cache, uint32_t length, gnl_error *error) {
    pages_set_scope(&claim->pages, claim->space);
    if (claim->fresh)
        pages_make_private(&cache->pool, &claim->pages);
    claim->pages.pages = calloc(CEIL_DIV(length, ATTENTION_PAGE), sizeof *claim->pages.pages);
    return claim->pages.pages || FAIL_MEMORY(error);
}

void claim_close(cache_claim *claim) {
    free(claim->pages.pages);
}

bool claims_share(const cache_claim *a, const cache_claim *b, uint32_t end) {
    return a->pages.root == b->pages.root && spans_same_start(&a->text, &b->text, end);
}
