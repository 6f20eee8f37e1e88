#include "session/pages.h"

#include "base/numbers.h"
#include "base/text.h"
#include "nn/cache.h"

#include <stdlib.h>

enum {
    PAGE = ATTENTION_PAGE,
    WORTH_KEEPING = 2, // fewer pages are cheaper to compute again than another snapshot is to lose
    SHARED_PASSES = 2,
};
static const uint32_t no_page = UINT32_MAX;

// ---- Pages without users, from the oldest to the newest ----

static void link_after(page_pool *pool, uint32_t older, uint32_t index) {
    uint32_t newer = pool->pages[older].newer;
    pool->pages[index].older = older;
    pool->pages[index].newer = newer;
    pool->pages[older].newer = pool->pages[newer].older = index;
    pool->unused++;
}

static void hold(page_pool *pool, page_list *list, uint32_t index) {
    page *p = &pool->pages[index];
    list->pages[list->count++] = index;
    if (p->users++)
        return;
    pool->pages[p->older].newer = p->newer;
    pool->pages[p->newer].older = p->older;
    pool->unused--;
}

// The end of a sequence goes first, as it is of no use without the start. Unlisted pages go before all.
void pages_release(page_pool *pool, page_list *list) {
    while (list->count) {
        uint32_t index = list->pages[--list->count];
        if (--pool->pages[index].users == 0)
            link_after(pool, pool->pages[index].listed ? pool->pages[pool->count].older : pool->count, index);
    }
    if (list->resume)
        list->resume->readers--;
    *list = (page_list){.pages = list->pages, .root = list->root};
}

bool page_pool_create(page_pool *pool, uint32_t count, uint32_t snapshot_count, uint32_t first_snapshot_slot,
                      gnl_error *error) {
    *pool = (page_pool){.pages = calloc((size_t)count + 1, sizeof *pool->pages),
                        .count = count,
                        .buckets = calloc(count, sizeof *pool->buckets),
                        .snapshots = calloc((size_t)snapshot_count + 1, sizeof *pool->snapshots),
                        .snapshot_count = snapshot_count,
                        .first_snapshot_slot = first_snapshot_slot};
    if (!pool->pages || !pool->buckets || !pool->snapshots)
        return FAIL_MEMORY(error);
    pool->pages[count].older = pool->pages[count].newer = count;
    for (uint32_t index = count; index-- > 0;) {
        pool->buckets[index] = no_page;
        link_after(pool, count, index);
    }
    return true;
}

void page_pool_free(page_pool *pool) {
    free(pool->pages);
    free(pool->buckets);
    free(pool->snapshots);
}

// ---- The listing ----

// The link to the page with this parent and these keys, or the end of its bucket.
static uint32_t *find(const page_pool *pool, uint64_t parent, const uint64_t *keys) {
    const span bytes = {(const char *)keys, PAGE * sizeof *keys};
    uint32_t *link = &pool->buckets[(span_hash(bytes) + parent) % pool->count];
    while (*link != no_page &&
           (pool->pages[*link].parent != parent || memcmp(pool->pages[*link].keys, keys, bytes.length) != 0))
        link = &pool->pages[*link].next_listed;
    return link;
}

static uint64_t name_before(const page_pool *pool, const page_list *list, uint32_t position) {
    uint64_t root = list->long_rope ? ~list->root : list->root;
    return position ? pool->pages[list->pages[position / PAGE - 1]].name : root;
}

void pages_make_private(page_pool *pool, page_list *list) {
    list->root = ++pool->clock;
}

// Its two highest bits keep the root, and its complement, apart from the names that the clock gives.
void pages_set_scope(page_list *list, uint64_t scope) {
    list->root = scope ? scope >> 2 | UINT64_C(1) << 62 : 0;
}

void pages_publish(page_pool *pool, page_list *list, const spanned_text *whole, uint32_t written) {
    for (; list->named < written / PAGE; list->named++) {
        page *p = &pool->pages[list->pages[list->named]];
        p->parent = name_before(pool, list, list->named * PAGE);
        spans_keys(whole, list->named * PAGE, PAGE, p->keys);
        uint32_t *link = find(pool, p->parent, p->keys);
        // Of two equal pages the newer is listed, which keeps the start of a sequence as long as its end.
        p->name = *link == no_page ? ++pool->clock : pool->pages[*link].name;
        p->next_listed = *link == no_page ? no_page : pool->pages[*link].next_listed;
        p->continued = *link != no_page && pool->pages[*link].continued;
        if (list->named)
            pool->pages[list->pages[list->named - 1]].continued = true;
        if (*link != no_page)
            pool->pages[*link].listed = false;
        p->listed = true;
        *link = list->pages[list->named];
    }
}

static void unlist(const page_pool *pool, page *p) {
    if (p->listed)
        *find(pool, p->parent, p->keys) = p->next_listed;
    p->listed = false;
}

void pages_unlist(page_pool *pool, const page_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        unlist(pool, &pool->pages[list->pages[i]]);
}

void pages_unlist_all(page_pool *pool) {
    for (uint32_t i = 0; i < pool->count; i++)
        unlist(pool, &pool->pages[i]);
}

bool pages_reserve(page_pool *pool, page_list *list, uint32_t end) {
    while (list->count * PAGE < end && pool->unused) {
        uint32_t index = pool->pages[pool->count].newer;
        unlist(pool, &pool->pages[index]);
        hold(pool, list, index);
    }
    return list->count * PAGE >= end;
}

// ---- Resuming ----

static snapshot *find_snapshot(const page_pool *pool, uint64_t name) {
    for (uint32_t i = 0; i < pool->snapshot_count; i++)
        if (pool->snapshots[i].name == name)
            return &pool->snapshots[i];
    return NULL;
}

bool pages_resume(page_pool *pool, page_list *list, const spanned_text *prompt, uint32_t length, uint32_t spare,
                  uint32_t *start) {
    uint32_t same = 0, usable = 0;
    snapshot *resume = NULL;
    while (same + PAGE < length) {
        uint64_t keys[PAGE];
        spans_keys(prompt, same, PAGE, keys);
        uint32_t index = *find(pool, name_before(pool, list, same), keys);
        if (index == no_page)
            break;
        list->pages[same / PAGE] = index;
        same += PAGE;
        snapshot *state = find_snapshot(pool, pool->pages[index].name);
        resume = state ? state : resume;
        usable = state || !pool->snapshot_count ? same / PAGE : usable;
    }
    uint32_t needed = CEIL_DIV(length, PAGE) - usable + spare;
    for (uint32_t i = 0; i < usable; i++)
        needed += pool->pages[list->pages[i]].users == 0;
    if (needed > pool->unused)
        return false;

    bool forks = same / PAGE >= usable + WORTH_KEEPING && pool->pages[list->pages[same / PAGE - 1]].continued;
    while (list->count < usable)
        hold(pool, list, list->pages[list->count]);
    list->named = usable;
    *start = usable * PAGE;
    list->resume = resume;
    // For another prompt that shares as much as this one, and for the next turn or a retry.
    list->keep[0] = forks ? same : 0;
    list->keep[1] = (length - MIN(length, NN_PROMPT_TAIL)) / PAGE * PAGE;
    if (resume) {
        resume->readers++;
        resume->passes += list->keep[1] > *start;
        resume->last_use = ++pool->clock;
    }
    return pages_reserve(pool, list, length);
}

// Empty ones go first, then those that were left behind. So a conversation holds one, however many turns it takes.
static int worth_of(const snapshot *state) {
    if (!state->name)
        return 0;
    return state->passes == 1 ? 1 : 2;
}

static snapshot *least_used_snapshot(const page_pool *pool) {
    snapshot *chosen = NULL;
    for (snapshot *state = pool->snapshots; state < pool->snapshots + pool->snapshot_count; state++) {
        int gap = chosen ? worth_of(state) - worth_of(chosen) : -1;
        if (!state->readers && (gap < 0 || (gap == 0 && state->last_use < chosen->last_use)))
            chosen = state;
    }
    return chosen;
}

static uint32_t slot_of(const page_pool *pool, const snapshot *state) {
    return pool->first_snapshot_slot + (uint32_t)(state - pool->snapshots);
}

state_route pages_route(page_pool *pool, page_list *list, uint32_t live_slot, uint32_t first, uint32_t end) {
    state_route route = {.resume_slot = live_slot, .live_slot = live_slot};
    for (size_t i = 0; i < COUNT_OF(list->keep); i++) {
        uint32_t position = list->keep[i];
        if (position < MAX(first, 1) || position >= end || find_snapshot(pool, name_before(pool, list, position)))
            continue;
        snapshot *state = least_used_snapshot(pool);
        if (!state)
            break;
        *state = (snapshot){.name = name_before(pool, list, position),
                            .last_use = ++pool->clock,
                            .passes = position == list->keep[1] ? 0 : SHARED_PASSES};
        route.keep_before[i] = position;
        route.keep_slot[i] = slot_of(pool, state);
    }
    if (list->resume) {
        route.resume_position = first;
        route.resume_slot = slot_of(pool, list->resume);
        list->resume->readers--;
        list->resume = NULL;
    }
    return route;
}
