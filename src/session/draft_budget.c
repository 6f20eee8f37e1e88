#include "session/draft_budget.h"

#include "base/numbers.h"
#include "session/lookup.h"

static const double share = 0.01, decay = 15.0 / 16;

enum {
    TIMED_TOKENS = 4, // plain ones, before a sequence's first draft
    SURE_MATCH = 6,   // tokens, while there is little to lose
    // In steps. A passage that repeats itself pays for only so many wrong drafts after it, and for fewer in another
    // reply.
    MOST_SAVED = 16,
    MOST_INHERITED = 2,
    MOST_OWED = 32, // more than a draft can cost, so it was a stall
};

void draft_budget_note(draft_budget *b, uint64_t sequence, uint32_t known, double now) {
    double tokens = known - b->known, seconds = now - b->noted_at;
    if (!sequence || sequence != b->sequence) {
        *b = (draft_budget){.balance = MIN(b->balance, MOST_INHERITED), .sequence = sequence};
    } else if (b->unsettled) {
        b->unsettled--;
        b->balance += tokens - seconds * b->plain_tokens / b->plain_seconds;
    } else {
        if (b->plain_tokens >= TIMED_TOKENS) // or a stall would make the next drafts look cheap
            seconds = MIN(seconds, 4 * tokens * b->plain_seconds / b->plain_tokens);
        b->plain_seconds = b->plain_seconds * decay + seconds;
        b->plain_tokens = b->plain_tokens * decay + tokens;
        b->balance += share * tokens;
    }
    b->balance = MAX(MIN(b->balance, MOST_SAVED), -MOST_OWED);
    b->known = known;
    b->noted_at = now;
}

uint32_t draft_budget_match(const draft_budget *b, uint64_t sequence) {
    if (sequence != b->sequence || b->plain_tokens < TIMED_TOKENS || b->plain_seconds <= 0 ||
        (b->balance < 0 && !b->holding_back))
        return 0;
    return b->balance < 1 ? SURE_MATCH : LOOKUP_SHORTEST_MATCH;
}

void draft_budget_spend(draft_budget *b, uint32_t ahead) {
    b->unsettled = ahead + 2;
}
