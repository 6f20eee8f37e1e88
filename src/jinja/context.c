#include "jinja/context.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALLOCATION_STEPS = 4, STEPS_BETWEEN_CHECKS = 1 << 16 };

static const char *remedy_for(gnl_status status) {
    if (status == GNL_ERROR_ARGUMENT)
        return "change the messages to suit the template, or give another chat template";
    if (status == GNL_ERROR_LIMIT)
        return "shorten the conversation, or give another chat template";
    return "send the text as a plain prompt, or give another chat template";
}

void jinja_fail(jinja *j, gnl_status status, const char *format, ...) {
    if (j->failed)
        return;
    j->failed = true;
    char cause[800];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (j->line)
        error_set(j->error, status, "chat template, line %u: %s; %s", (unsigned)j->line, cause, remedy_for(status));
    else
        error_set(j->error, status, "chat template: %s; %s", cause, remedy_for(status));
}

void jinja_check_steps(jinja *j) {
    j->next_check = MIN(j->steps + STEPS_BETWEEN_CHECKS, j->max_steps);
    if (j->steps > j->max_steps)
        jinja_fail(j, GNL_ERROR_LIMIT, "rendering takes over %llu steps", (unsigned long long)j->max_steps);
    else if (!j->failed && j->cancelled && *j->cancelled)
        j->failed = !FAIL(j->error, GNL_ERROR_CANCELLED, "the request was cancelled; send it again");
}

bool jinja_reserve(jinja *j, uint64_t bytes) {
    if (bytes > JINJA_MAX_MEMORY_BYTES - j->memory)
        jinja_fail(j, GNL_ERROR_LIMIT, "rendering needs over %d MiB of memory", JINJA_MAX_MEMORY_BYTES >> 20);
    if (!j->failed)
        j->memory += (size_t)bytes;
    return !j->failed;
}

bool jinja_check_memory(jinja *j, bool allocated) {
    if (!allocated && !j->failed)
        j->failed = !FAIL_MEMORY(j->error);
    return allocated;
}

void *jinja_alloc(jinja *j, uint64_t bytes) {
    bytes += sizeof(allocation);
    if (!jinja_spend(j, ALLOCATION_STEPS) || !jinja_reserve(j, bytes))
        return NULL;
    allocation *made = malloc((size_t)bytes);
    if (!made) {
        jinja_check_memory(j, false);
        return NULL;
    }
    *made = (allocation){.older = j->newest, .bytes = (uint32_t)bytes, .seen = j->collections};
    j->newest = made;
    return made->data;
}

void jinja_sweep(jinja *j, const allocation *boundary) {
    for (allocation **link = &j->newest; *link != boundary;) {
        allocation *at = *link;
        if (at->seen == j->collections) {
            link = &at->older;
        } else {
            *link = at->older;
            j->memory -= at->bytes;
            free(at);
        }
    }
}
