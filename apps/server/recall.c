#define _DEFAULT_SOURCE
#include "server/recall.h"

#include "base/numbers.h"
#include "gunnel.h"

enum {
    LONGEST_ID = 64,
    RECORD_OVERHEAD = 256, // its id, and its place in the table
};

bool recall_open(recall *self, size_t most_bytes) {
    *self = (recall){.records = json_object(), .most_bytes = most_bytes};
    return self->records && uv_mutex_init(&self->lock) == 0;
}

void recall_close(recall *self) {
    uv_mutex_destroy(&self->lock);
    json_decref(self->records);
}

// ---- Under the lock ----

static void forget(recall *self, span id) {
    const json_t *record = json_object_getn(self->records, id.data, id.length);
    if (!record)
        return;
    self->bytes -= json_string_length(record) + RECORD_OVERHEAD;
    json_object_deln(self->records, id.data, id.length);
}

// Takes `record` over. An object keeps its members in the order of their arrival.
static void put_last(recall *self, span id, json_t *record) {
    size_t bytes = json_string_length(record) + RECORD_OVERHEAD;
    forget(self, id);
    if (json_object_setn_new_nocheck(self->records, id.data, id.length, record) == 0)
        self->bytes += bytes;
    while (self->bytes > self->most_bytes)
        forget(self, span_of(json_object_iter_key(json_object_iter(self->records))));
}

// ---- For any thread ----

void recall_keep(recall *self, span records) {
    for (const char *at = records.data; at < records.data + records.length;) {
        span id = span_of(at), json = span_of(at + id.length + 1);
        at = json.data + json.length + 1;
        json_t *record = json_stringn_nocheck(json.data, json.length);
        uv_mutex_lock(&self->lock);
        put_last(self, id, record);
        uv_mutex_unlock(&self->lock);
    }
}

// `seen` holds the ids that `found` has. No more is attached than a request may hold.
static void attach_record(recall *self, span id, json_t *seen, text *found) {
    if (id.length > LONGEST_ID || json_object_getn(seen, id.data, id.length))
        return;
    uv_mutex_lock(&self->lock);
    json_t *record = json_object_getn(self->records, id.data, id.length);
    if (record && found->length + json_string_length(record) + RECORD_OVERHEAD <= GNL_MAX_REQUEST_BYTES) {
        text_printf(found, "%s\"%.*s\":", found->length ? "," : "", (int)id.length, id.data);
        text_append(found, json_string_value(record), json_string_length(record));
        found->failed |= json_object_setn_new_nocheck(seen, id.data, id.length, json_true()) != 0;
        put_last(self, id, json_incref(record));
    }
    uv_mutex_unlock(&self->lock);
}

void recall_attach(recall *self, text *body) {
    json_t *seen = json_object();
    text found = {0};
    for (const char *opening = strchr(text_string(body), '"'); opening;) {
        const char *closing = opening + 1;
        while (*closing && *closing != '"')
            closing += closing[0] == '\\' && closing[1] ? 2 : 1;
        attach_record(self, (span){opening + 1, (size_t)(closing - opening - 1)}, seen, &found);
        opening = *closing ? strchr(closing + 1, '"') : NULL;
    }
    text_append(body, "\0{", 2);
    text_append(body, text_string(&found), found.length);
    text_add(body, "}");
    body->failed |= found.failed;
    text_free(&found);
    json_decref(seen);
}
