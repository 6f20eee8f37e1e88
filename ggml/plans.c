#include "plans.h"

#include "native/wait.h"
#include "translate.h"

#include <ggml-impl.h>

typedef struct cached_plan cached_plan;

enum { FIRST_SUBMIT = 24 };

static void free_item(cached_plan *item) {
    plan_free(item->plan);
    free(item->notes);
}

static bool names_buffer(const cached_plan *item, const gpu_buffer *buffer) {
    for (size_t i = 0; i < item->note_count; i++)
        if (item->notes[i].memory.buffer == buffer)
            return true;
    return false;
}

void plans_drop(plan_cache *cache, const gpu_buffer *buffer) {
    size_t kept = 0;
    for (size_t i = 0; i < cache->count; i++) {
        if (names_buffer(&cache->items[i], buffer))
            free_item(&cache->items[i]);
        else
            cache->items[kept++] = cache->items[i];
    }
    cache->count = kept;
}

bool plans_release_memory(plan_cache *cache) {
    bool any = cache->count > 0;
    while (cache->count > 0)
        free_item(&cache->items[--cache->count]);
    return any && wait_until_idle(cache->device, NULL);
}

static void trace_plan(const plan *p, const struct ggml_cgraph *graph) {
    GGML_LOG_INFO("gunnel: planned %d nodes as %zu dispatches\n", graph->n_nodes, p->step_count);
    for (size_t i = 0; i < p->step_count; i++)
        GGML_LOG_INFO("gunnel:   %s\n", p->steps[i].label);
}

static plan *build_plan(plan_cache *cache, const struct ggml_cgraph *graph, gnl_error *error) {
    gnl_graph translated = {.caps = *gpu_capabilities(cache->device), .shares_shaders = true, .store = &cache->store};
    translate_graph(&translated, graph, &cache->outline);
    plan *p = plan_create(cache->device, &translated, error);
    graph_free(&translated);
    if (p && cache->trace)
        trace_plan(p, graph);
    return p;
}

// Adds the plan of the outlined graph as the last item.
static bool add_plan(plan_cache *cache, const struct ggml_cgraph *graph, gnl_error *error) {
    const outline *o = &cache->outline;
    if (cache->count == PLANS_MAX)
        free_item(&cache->items[--cache->count]);
    cached_plan item = {.plan = build_plan(cache, graph, error), .note_count = o->count};
    if (!item.plan && error->status == GNL_ERROR_MEMORY && plans_release_memory(cache))
        item.plan = build_plan(cache, graph, error);
    if (!item.plan)
        return false;
    item.notes = malloc(o->count * sizeof *o->notes);
    if (!item.notes) {
        free_item(&item);
        return FAIL_MEMORY(error);
    }
    memcpy(item.notes, o->notes, o->count * sizeof *o->notes);
    cache->items[cache->count++] = item;
    return true;
}

// ggml's scheduler numbers the graphs that it runs again unchanged.
static uint64_t id_of(const struct ggml_cgraph *graph) {
#if GGML_RELEASE >= 12
    return graph->uid;
#else
    (void)graph;
    return 0;
#endif
}

static cached_plan *find_plan(plan_cache *cache, const struct ggml_cgraph *graph, gnl_error *error) {
    for (size_t i = 0; id_of(graph) && i < cache->count; i++)
        if (cache->items[i].graph_id == id_of(graph))
            return &cache->items[i];
    outline *o = &cache->outline;
    if (!outline_graph(o, graph, error))
        return NULL;
    for (cached_plan *item = cache->items; item < cache->items + cache->count; item++)
        if (item->note_count == o->count && memcmp(item->notes, o->notes, o->count * sizeof *o->notes) == 0)
            return item;
    return add_plan(cache, graph, error) ? &cache->items[cache->count - 1] : NULL;
}

// A host waits for each token, so the GPU is idle now. It starts on a few dispatches while more are encoded.
static bool submit(plan_cache *cache, const plan *p, gnl_error *error) {
    replay *queue = &cache->queue;
    replay_reset(queue);
    if (!replay_add(queue, p, UINT32_MAX, error))
        return false;
    size_t total = queue->count;
    for (size_t end = FIRST_SUBMIT; queue->submitted < total; end *= 4) {
        queue->count = 2 * end < total ? end : total;
        while (!replay_is_submitted(queue))
            if ((!replay_has_room(cache->device) && !wait_for_room(cache->device, error)) ||
                !replay_advance(queue, cache->device, error))
                return false;
    }
    return true;
}

bool plans_run(plan_cache *cache, const struct ggml_cgraph *graph, gnl_error *error) {
    if (graph->n_nodes == 0)
        return true;
    const cached_plan *found = find_plan(cache, graph, error);
    if (!found)
        return false;
    cached_plan item = *found;
    item.graph_id = id_of(graph);
    memmove(cache->items + 1, cache->items, (size_t)(found - cache->items) * sizeof item);
    cache->items[0] = item;
    return submit(cache, item.plan, error);
}
