#include "engine/events.h"

#include "base/array.h"

#include <stdlib.h>

static bool add(event_batch *batch, const gnl_event *event) {
    text_append(&batch->strings, event->length ? event->text : "", event->length);
    text_append(&batch->strings, "", 1);
    if (event->call_id)
        text_append(&batch->strings, event->call_id, strlen(event->call_id) + 1);
    if (batch->strings.failed || !ARRAY_RESERVE(batch->items, batch->capacity, batch->count + 1) ||
        !ARRAY_RESERVE(batch->tops, batch->top_capacity, batch->top_count + event->top_count))
        return false;
    for (uint32_t i = 0; i < event->top_count; i++)
        batch->tops[batch->top_count++] = event->top[i];
    batch->items[batch->count++] = *event;
    return true;
}

void events_add(event_queue *queue, gnl_event event) {
    queue->failed = queue->failed || !add(&queue->gathering, &event);
}

static void swap_batches(event_queue *queue) {
    event_batch emptied = queue->leaving;
    emptied.count = emptied.top_count = 0;
    text_truncate(&emptied.strings, 0);
    *queue = (event_queue){.gathering = emptied, .leaving = queue->gathering, .failed = queue->failed};
}

static const char *take_string(event_queue *queue, size_t length) {
    const char *string = queue->leaving.strings.data + queue->taken.strings;
    queue->taken.strings += length + 1;
    return string;
}

bool events_take(event_queue *queue, gnl_event *event) {
    if (queue->taken.items == queue->leaving.count) {
        if (!queue->gathering.count)
            return false;
        swap_batches(queue);
    }
    *event = queue->leaving.items[queue->taken.items++];
    event->text = take_string(queue, event->length);
    if (event->kind == GNL_EVENT_CALL)
        event->call_id = take_string(queue, strlen(event->text + event->length + 1));
    event->top = event->top_count ? queue->leaving.tops + queue->taken.tops : NULL;
    queue->taken.tops += event->top_count;
    return true;
}

static void free_batch(event_batch *batch) {
    free(batch->items);
    free(batch->tops);
    text_free(&batch->strings);
}

void events_free(event_queue *queue) {
    free_batch(&queue->gathering);
    free_batch(&queue->leaving);
}
