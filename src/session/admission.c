// Decides which sequences hold a slot and pages. Both are shared between requests, however many sequences each has: the
// request that runs the fewest goes first, and the one that runs the most makes room.
#include "base/numbers.h"
#include "session/scheduling.h"

// How many sequences of this one's request are running.
static uint32_t share_of(const sequence *q) {
    const scheduler *s = q->owner;
    uint32_t share = 0;
    for (uint32_t slot = 0; slot < s->runner.slots; slot++)
        share += s->in_slot[slot] && s->in_slot[slot]->request == q->request;
    return share;
}

// The newest running sequence of the requests with the largest share.
static sequence *first_to_yield(const scheduler *s) {
    sequence *chosen = NULL;
    uint32_t most = 0;
    for (uint32_t slot = 0; slot < s->runner.slots; slot++) {
        sequence *q = s->in_slot[slot];
        uint32_t share = q ? share_of(q) : 0;
        if (share > most || (q && chosen && share == most && q->arrival > chosen->arrival)) {
            chosen = q;
            most = share;
        }
    }
    return chosen;
}

// True when an older sequence is about to compute a page that this one could then reuse. Newer ones may keep coming.
static bool gains_by_waiting(const scheduler *s, const sequence *q) {
    // The snapshot at the end of a page is taken with the token after it.
    uint32_t lag = s->runner.cache.recurrent;
    for (uint32_t slot = 0; slot < s->runner.slots; slot++) {
        const sequence *other = s->in_slot[slot];
        if (!other || other->arrival > q->arrival)
            continue;
        uint32_t end = ((MAX(other->queued, lag) - lag) / ATTENTION_PAGE + 1) * ATTENTION_PAGE;
        if (end + lag <= other->given && end < q->known && claims_share(&other->claim, &q->claim, end))
            return true;
    }
    return false;
}

// Of the waiting sequences whose share is below `limit`, the one with the least that has waited longest.
static sequence *next_in_line(const scheduler *s, uint32_t limit) {
    sequence *chosen = NULL;
    const void *request = NULL;
    uint32_t share = 0;
    for (sequence *q = s->oldest; q; q = q->newer) {
        if (q->phase != SEQUENCE_WAITING)
            continue;
        share = q->request == request ? share : share_of(q);
        request = q->request;
        bool sooner = share < limit || (chosen && share == limit && q->waits_since < chosen->waits_since);
        if (sooner && !gains_by_waiting(s, q)) {
            chosen = q;
            limit = share;
        }
    }
    return chosen;
}

// Past its original length, LongRoPE turns all of a text by other factors. So long and short texts share no keys, and a
// reply that crosses that length goes back in line, as transformers then computes it again.
static bool choose_rope(const scheduler *s, sequence *q) {
    uint32_t short_length = nn_short_rope_length(&s->runner.model->declared);
    bool long_rope = short_length && q->known > short_length;
    q->run_end = short_length && !long_rope ? MIN(q->end, short_length + 1) : q->end;
    return long_rope;
}

static bool admit(scheduler *s, sequence *q) {
    q->claim.long_rope = choose_rope(s, q);
    if (!s->prefixes.policy->resume(&s->prefixes, &q->claim, q->known, s->running, &q->queued))
        return false;
    for (q->slot = 0; s->in_slot[q->slot];)
        q->slot++;
    s->in_slot[q->slot] = q;
    s->running++;
    q->phase = SEQUENCE_RUNNING;
    q->reused = q->given ? q->reused : q->queued;
    q->given = q->known;
    q->last_step = ++s->step_count;
    q->settings_sent = false;
    return true;
}

void scheduler_admit(scheduler *s) {
    for (;;) {
        sequence *yielding = first_to_yield(s);
        // Between shares that differ by one, a slot would only change hands for ever.
        uint32_t outranking = yielding ? share_of(yielding) - 1 : 0;
        bool full = s->running == s->runner.slots;
        sequence *q = full && !outranking ? NULL : next_in_line(s, full ? outranking : UINT32_MAX);
        if (!q)
            return;
        if (!full && admit(s, q))
            continue;
        if (!yielding || share_of(q) >= outranking)
            return;
        scheduler_release(yielding, SEQUENCE_WAITING);
        s->preemptions += !full;
    }
}

void scheduler_release(sequence *q, sequence_phase phase) {
    scheduler *s = q->owner;
    for (uint64_t step = s->collected; step <= s->sent; step++) {
        sampled_step *pending = &s->steps[step % SCHEDULER_MAX_AHEAD];
        for (uint32_t i = 0; i < pending->count; i++)
            if (pending->entries[i].owner == q)
                pending->entries[i].owner = NULL;
    }
    s->prefixes.policy->release(&s->prefixes, &q->claim, progress_of(q), phase == SEQUENCE_OVER);
    s->in_slot[q->slot] = NULL;
    s->running--;
    q->phase = phase;
    q->drafting = false;
    q->unconfirmed = 0;
    // The request has had its turn, so the rest of it goes to the back of the line.
    for (sequence *other = s->oldest; other && phase == SEQUENCE_OVER; other = other->newer)
        if (other->request == q->request)
            other->waits_since = ++s->step_count;
}

bool scheduler_reserve(sequence *q, uint32_t end) {
    scheduler *s = q->owner;
    while (q->phase == SEQUENCE_RUNNING && !s->prefixes.policy->reserve(&s->prefixes, &q->claim, end)) {
        scheduler_release(first_to_yield(s), SEQUENCE_WAITING);
        s->preemptions++;
    }
    return q->phase == SEQUENCE_RUNNING;
}
