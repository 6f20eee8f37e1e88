// When a sequence may draft tokens, and what becomes of them.
#include "base/numbers.h"
#include "platform/platform.h"
#include "session/lookup.h"
#include "session/scheduling.h"

enum {
    AUTO_DRAFTS = 7,
    LONGEST_REST = 5, // after a rejected draft, up to 2 to this many tokens are written without any
};

// On a CPU adapter a step's time grows with its rows, so even right drafts save none.
void drafts_configure(scheduler *s, uint32_t asked) {
    const runner *r = &s->runner;
    s->drafts_on_budget = asked == GNL_SPECULATE_AUTO;
    if (s->drafts_on_budget)
        asked = r->model->declared.caps.kind == GPU_CPU ? 0 : AUTO_DRAFTS;
    else if (asked && r->cache.recurrent)
        log_write(gpu_logger(r->model->device), GNL_LOG_WARNING,
                  "a model with recurrent layers cannot take back wrong draft tokens, so it does not speculate");
    s->drafts = r->cache.recurrent ? 0 : MIN(asked, r->rows - 1);
}

// Draft tokens are sampled with no mask. That gives the token which the mask would only if it is the likeliest of all.
static bool mask_can_follow(const sequence *q) {
    return !q->settings.masked || q->settings.temperature == 0 || q->settings.top_k == 1;
}

// Penalties depend on the tokens before, which the sampler does not have for draft tokens. Drafts on a budget depend on
// the clock, and a fresh sequence is for replies that repeat to the last bit.
bool drafts_suit(const sequence *q) {
    const sampler_settings *settings = &q->settings;
    return q->phase == SEQUENCE_RUNNING && q->settings_sent && q->known > q->reply_start && q->known >= q->draft_from &&
           !q->logits && mask_can_follow(q) && settings->penalty == 1 && settings->presence == 0 &&
           settings->frequency == 0 && !(q->owner->drafts_on_budget && q->claim.fresh);
}

uint32_t drafts_find(sequence *q) {
    const scheduler *s = q->owner;
    uint32_t match = s->drafts_on_budget ? draft_budget_match(&s->budget, q->arrival) : LOOKUP_SHORTEST_MATCH;
    uint32_t count = match ? lookup_draft(q->tokens, q->known, match, MIN(s->drafts, q->run_end - q->known - 1)) : 0;
    if (!count)
        q->draft_from = q->known + 1;
    return count;
}

// Every draft token was sampled as if it were the only token of its step, so the reply is the same as without drafts.
void drafts_receive(sequence *q, const uint32_t *results, uint32_t count) {
    uint32_t right = 0;
    while (right + 1 < count && results[right] == (uint32_t)q->tokens[q->known + right])
        right++;
    q->unconfirmed = right;
    if (results[right] != SAMPLER_NOT_FINITE) // which the plain step that follows reports
        q->tokens[q->known + q->unconfirmed++] = (int32_t)results[right];
    q->owner->drafted += count - 1;
    q->owner->accepted += right;
    q->bad_drafts = right ? 0 : MIN(q->bad_drafts + 1, LONGEST_REST);
    q->draft_from = q->known + right + (1U << q->bad_drafts);
    drafts_confirm(q);
}

void drafts_confirm(sequence *q) {
    while (q->unconfirmed && (!q->mask || q->allowed == q->known)) {
        uint32_t token = (uint32_t)q->tokens[q->known];
        bool allowed =
            !q->mask || !q->settings.masked || (mask_can_follow(q) && (q->mask[token / 32] >> token % 32 & 1));
        q->known += allowed;
        q->unconfirmed = allowed ? q->unconfirmed - 1 : 0;
    }
    if (q->unconfirmed)
        return;
    q->drafting = false;
    q->given = q->known;
    q->queued = q->known - 1;
    scheduler_release_if_done(q);
}

void drafts_note_time(scheduler *s) {
    const sequence *q = s->oldest;
    bool alone = q && !q->newer;
    if (s->drafts && s->drafts_on_budget)
        draft_budget_note(&s->budget, alone ? q->arrival : 0, alone ? q->known : 0, platform_seconds());
}
