// A reply's events, from when they happen until they are taken.
#pragma once

#include "base/text.h"
#include "gunnel/engine.h"

typedef struct event_batch {
    gnl_event *items; // their pointers are set as they are taken
    size_t count, capacity;
    text strings; // each one's text and any call's id, with their NULs
    gnl_logprob *tops;
    size_t top_count, top_capacity;
} event_batch;

// Zero is empty. Events gather in one batch while those of the other are taken, so adding moves none that was taken.
typedef struct event_queue {
    event_batch gathering, leaving;
    struct {
        size_t items, strings, tops;
    } taken;     // of `leaving`
    bool failed; // memory ran out, and events were lost
} event_queue;

// Copies what the event points to. Its text need not end in a NUL.
void events_add(event_queue *queue, gnl_event event);
// False when there is none.
bool events_take(event_queue *queue, gnl_event *event);
void events_free(event_queue *queue);
