// Shares a paged cache among sequences. A full page is listed under its positions' keys and the page before it, so that
// later prompts that begin the same way can use it. It stays until its room is needed. This is the host's side alone.
//
// Steps run in the order they were queued. So a page counts as written, and may change hands, once its step is queued.
#pragma once

#include "ops/ops.h"
#include "ops/recurrent.h"
#include "session/spans.h"

typedef struct page {
    uint64_t name, parent; // a name stands for all keys up to the page's end; 0 is none
    uint64_t keys[ATTENTION_PAGE];
    uint32_t users;
    bool listed;
    bool continued;        // some text went on for a whole page after it
    uint32_t next_listed;  // in its bucket
    uint32_t older, newer; // among the pages without users
} page;

// The recurrent state at the end of the page with this name.
typedef struct snapshot {
    uint64_t name, last_use;
    uint32_t readers;
    // Prompts that went on from it to a later snapshot. After one, its conversation has left it behind; more share it.
    uint32_t passes;
} snapshot;

typedef struct page_pool {
    page *pages; // and one more, which closes the ring of those without users
    uint32_t count, unused;
    uint32_t *buckets; // `count` of them
    uint64_t clock;
    snapshot *snapshots;
    uint32_t snapshot_count, first_snapshot_slot;
} page_pool;

// One sequence's pages. Zero holds none, apart from `pages`, which has room for all it may need.
typedef struct page_list {
    uint32_t *pages;
    uint64_t root; // the name before its first page; 0 is the one that sequences share
    uint32_t count, named;
    bool long_rope;   // such keys are listed apart from those of the same tokens in a short text
    snapshot *resume; // until its first step
    uint32_t keep[2]; // positions that are worth a snapshot: where it parts from another text, and its end
} page_list;

// After a failure, free the pool as usual. Only recurrent models have snapshots.
bool page_pool_create(page_pool *pool, uint32_t count, uint32_t snapshot_count, uint32_t first_snapshot_slot,
                      gnl_error *error);
void page_pool_free(page_pool *pool);

// For an empty list. From now on it finds only its own pages, and no other list finds them.
void pages_make_private(page_pool *pool, page_list *list);
// For an empty list. It shares pages only with lists of the same scope, which is 0 by default.
void pages_set_scope(page_list *list, uint64_t scope);
// Takes the pages of a prompt, and sets `start` past those that hold it already. Its last token always runs. False,
// with nothing taken, unless `spare` more pages would be left.
bool pages_resume(page_pool *pool, page_list *list, const spanned_text *prompt, uint32_t length, uint32_t spare,
                  uint32_t *start);
// False when no page is left for the positions before `end`.
bool pages_reserve(page_pool *pool, page_list *list, uint32_t end);
// Lists the pages that the first `written` tokens fill.
void pages_publish(page_pool *pool, page_list *list, const spanned_text *whole, uint32_t written);
// Takes a private list's pages out of the listing, so that their room is the first to be used again.
void pages_unlist(page_pool *pool, const page_list *list);
void pages_unlist_all(page_pool *pool);
// For a step over the positions from `first` to before `end`, whose pages are published.
state_route pages_route(page_pool *pool, page_list *list, uint32_t live_slot, uint32_t first, uint32_t end);
void pages_release(page_pool *pool, page_list *list);
