#include "protocols/ignored.h"

#include "protocols/members.h"

// Proxies allow about 4 KiB for all of a response's headers.
enum { MAX_NAME_BYTES = 64, MAX_LIST_BYTES = 2048 };

static void add_name(text *names, const char *name) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t start = names->length;
    text_add(names, *name ? "" : "\"\"");
    for (; *name && names->length - start < MAX_NAME_BYTES && !names->failed; name++)
        text_printf(names, strchr(plain, *name) ? "%c" : "%%%02X", (uint8_t)*name);
    text_add(names, *name ? "..." : "");
}

void ignored_collect(text *names, const json_t *body, const char *known) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)body, name, value) {
        if (json_is_null(value) || name_is_listed(known, name))
            continue;
        bool full = names->length > MAX_LIST_BYTES;
        text_add(names, names->length ? ", " : "");
        add_name(names, full ? "..." : name);
        if (full)
            return;
    }
}

static void log_once(ignored_log *logged, span name, const gnl_logger *log) {
    uint64_t hash = span_hash(name);
    for (size_t i = 0; i < logged->count; i++)
        if (logged->hashes[i] == hash)
            return;
    logged->hashes[logged->count++] = hash;
    log_write(log, GNL_LOG_WARNING, "ignoring the request parameter %.*s, which gunnel does not know%s",
              (int)name.length, name.data, logged->count == IGNORED_LOG_NAMES ? "; no more will be logged" : "");
}

void ignored_log_names(ignored_log *logged, const char *names, const gnl_logger *log) {
    while (*names && logged->count < IGNORED_LOG_NAMES) {
        span name = {names, strcspn(names, ",")};
        if (!span_is(name, "..."))
            log_once(logged, name, log);
        names += name.length + strspn(names + name.length, ", ");
    }
}
