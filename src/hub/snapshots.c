#include "hub/snapshots.h"

#include "base/array.h"
#include "hub/cache.h"
#include "hub/platform.h"

#include <stdlib.h>

enum { MAX_REF_DEPTH = 4 };

typedef struct ref_search {
    hub_job *job;
    const char *commit, *prefix;
    int depth;
    bool *found;
} ref_search;

// Pull requests are under refs/refs/pr.
static void compare_ref(void *user, const char *entry) {
    ref_search search = *(const ref_search *)user;
    const char *name = job_format(search.job, "%s%s", search.prefix, entry), *commit = cache_ref(search.job, name);
    *search.found = *search.found || (commit && strcmp(commit, search.commit) == 0);
    search.prefix = job_format(search.job, "%s/", name);
    if (!commit && ++search.depth < MAX_REF_DEPTH)
        platform_list(job_format(search.job, "%s/refs/%s", search.job->folder, name), compare_ref, &search);
}

typedef struct dated_commit {
    const char *commit;
    double seen_at;
} dated_commit;

typedef struct snapshot_list {
    hub_job *job;
    dated_commit *items;
    size_t count, capacity;
} snapshot_list;

static void add_snapshot(void *user, const char *commit) {
    snapshot_list *list = user;
    hub_job *job = list->job;
    bool has_ref = false;
    platform_list(job_format(job, "%s/refs", job->folder), compare_ref, &(ref_search){job, commit, "", 0, &has_ref});
    if (has_ref || !is_hex_digest(commit, SHA1_DIGITS))
        return;
    // The tree is written each time that the Hub names this revision.
    double seen_at = platform_modified(cache_tree(job, commit));
    seen_at = seen_at > 0 ? seen_at : platform_modified(cache_snapshot(job, commit, ""));
    if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1))
        list->items[list->count++] = (dated_commit){job_format(job, "%s", commit), seen_at};
    else
        job->out_of_memory = true;
}

static int latest_first(const void *a, const void *b) {
    double left = ((const dated_commit *)a)->seen_at, right = ((const dated_commit *)b)->seen_at;
    return (left < right) - (left > right);
}

const char *const *older_snapshots(hub_job *job) {
    static const char *const none[] = {NULL};
    snapshot_list list = {.job = job};
    platform_list(job_format(job, "%s/snapshots", job->folder), add_snapshot, &list);
    if (!list.items)
        return none;
    qsort(list.items, list.count, sizeof *list.items, latest_first);
    const char **commits = (const char **)arena_alloc(&job->strings, list.count + 1, sizeof *commits);
    for (size_t i = 0; commits && i < list.count; i++)
        commits[i] = list.items[i].commit;
    job->out_of_memory = job->out_of_memory || !commits;
    free(list.items);
    return commits ? commits : none;
}
