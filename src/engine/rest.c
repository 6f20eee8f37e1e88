#include "engine/rest.h"

static const double slow_seconds = 0.01, rest_per_work = 3;

void rest_note_work(reply_rest *self, double began, double ended, size_t resting) {
    if (ended - began > slow_seconds)
        *self = (reply_rest){ended, (ended - began) * rest_per_work * (double)(resting ? resting : 1)};
}

size_t rest_choices_awake(const reply_rest *self, double now, size_t choices) {
    double rested = now - self->start;
    return rested >= self->interval * (double)choices ? choices : (size_t)(rested / self->interval);
}
