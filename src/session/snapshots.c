#include "session/snapshots.h"

enum {
    // A chat template ends a prompt with a few tokens, such as <think>, that the next turn's prompt may not repeat.
    PROMPT_TAIL = 8,
    // Fewer tokens than this are cheaper to compute again than an older snapshot is to lose.
    WORTH_KEEPING = 64,
};

void snapshots_truncate(snapshots *s, uint32_t length, uint32_t computed) {
    for (uint32_t slot = 0; slot < STATE_SLOTS; slot++) {
        uint32_t pending = s->route.keep_before[slot];
        if (s->positions[slot] > length || (pending && pending >= computed))
            s->positions[slot] = 0;
    }
    s->route = (state_route){0};
}

// Takes the slot of the earliest snapshot that this prompt neither reads nor writes.
static void keep(snapshots *s, uint32_t position) {
    uint32_t chosen = 0;
    for (uint32_t slot = 1; position && slot < STATE_SLOTS; slot++) {
        if (s->positions[slot] == position)
            return;
        bool spare = slot != s->route.resume_slot && !s->route.keep_before[slot];
        if (spare && (!chosen || s->positions[slot] < s->positions[chosen]))
            chosen = slot;
    }
    if (chosen)
        s->positions[chosen] = s->route.keep_before[chosen] = position;
}

uint32_t snapshots_resume(snapshots *s, uint32_t same, uint32_t length) {
    uint32_t latest = 0;
    for (uint32_t slot = 1; slot < STATE_SLOTS; slot++)
        latest = s->positions[slot] > s->positions[latest] ? slot : latest;
    uint32_t start = s->positions[latest];
    s->route = (state_route){.resume_position = start, .resume_slot = latest};

    // For the next turn and a retry, for another cut, and for another prompt that shares as much as this one.
    uint32_t tail = length > PROMPT_TAIL ? length - PROMPT_TAIL : 0;
    keep(s, tail > start ? tail : start);
    if (s->cut >= start && s->cut < length)
        keep(s, s->cut);
    if (same >= start + WORTH_KEEPING && same < tail)
        keep(s, same);
    s->cut = s->positions[0] = 0;
    return start;
}
