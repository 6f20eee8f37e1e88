// The state of one rendering: its first error, its budgets and its heap.
//
// Failure is sticky. After it, every function does little and returns a harmless value, so callers check `failed` only
// to leave loops.
#pragma once

#include "jinja/jinja.h"

typedef struct allocation {
    struct allocation *older;
    uint32_t bytes;
    uint32_t seen;     // the last collection that reached it
    bool is_namespace; // the only kind of object that can point to newer ones
    uint64_t data[];
} allocation;

typedef struct jinja {
    gnl_error *error;
    bool failed;
    uint32_t line, depth;
    uint64_t steps, max_steps;
    uint64_t next_check; // the step at which to look at the limit and `cancelled` again
    const atomic_bool *cancelled;
    int64_t now;

    allocation *newest;
    size_t memory;
    uint32_t collections;

    struct scope *scope; // the innermost one that is running
    uint32_t scopes_opened;
    struct binding *bindings;
    size_t binding_count, binding_capacity;
    flagged_text *output;
} jinja;

// Adds the line, and a remedy that suits the status.
void jinja_fail(jinja *j, gnl_status status, const char *format, ...) PRINTF_LIKE(3, 4);
void jinja_check_steps(jinja *j);

// These return false once the rendering has failed.
static inline bool jinja_spend(jinja *j, uint64_t steps) {
    j->steps += steps;
    if (j->steps > j->next_check)
        jinja_check_steps(j);
    return !j->failed;
}

// For work that takes far less than a step for each byte.
static inline bool jinja_spend_bytes(jinja *j, uint64_t bytes) {
    return jinja_spend(j, 1 + (bytes / 16));
}

// Spends a step and goes one level down. Call jinja_leave only if it returned true.
static inline bool jinja_enter(jinja *j) {
    if (j->depth >= JINJA_MAX_DEPTH)
        jinja_fail(j, GNL_ERROR_LIMIT, "calls, expressions or values are over %d levels deep", JINJA_MAX_DEPTH);
    if (!jinja_spend(j, 1))
        return false;
    j->depth++;
    return true;
}

static inline void jinja_leave(jinja *j) {
    j->depth--;
}

// Counts memory that is held outside the heap; the holder subtracts it from `memory` again.
bool jinja_reserve(jinja *j, uint64_t bytes);
bool jinja_check_memory(jinja *j, bool allocated);
// Not cleared. NULL after a failure.
void *jinja_alloc(jinja *j, uint64_t bytes);
// Frees the allocations that are newer than `boundary` and that the current collection has not seen.
void jinja_sweep(jinja *j, const allocation *boundary);

static inline allocation *allocation_of(void *data) {
    return (allocation *)((char *)data - offsetof(allocation, data));
}
