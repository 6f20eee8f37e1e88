// The engine's thread serves every reply. One whose tokens take it long, by a schema's masks or by logprobs, rests
// after each, so that the others keep most of the time. Its choices come back one by one.
#pragma once

#include <stddef.h>

// Zero does not rest.
typedef struct reply_rest {
    double start, interval;
} reply_rest;

// After work that began and ended at these times. `resting` requests share the time that is left for slow ones.
void rest_note_work(reply_rest *self, double began, double ended, size_t resting);
// How many of a request's choices may run, at most `choices`.
size_t rest_choices_awake(const reply_rest *self, double now, size_t choices);
