// The inside of a scheduler: what sequence.c, scheduler.c, admission.c, steps.c, drafts.c and encoding.c share.
#pragma once

#include "session/draft_budget.h"
#include "session/prefix_cache.h"
#include "session/runner.h"

enum { SCHEDULER_MAX_AHEAD = 16 }; // steps whose tokens the host has not seen, if the device's queue is as deep

typedef enum sequence_phase { SEQUENCE_WAITING, SEQUENCE_RUNNING, SEQUENCE_OVER } sequence_phase;

struct sequence {
    scheduler *owner;
    sequence *older, *newer;
    const void *request;           // itself, if it is alone
    uint64_t arrival, waits_since; // on the clock of `step_count`
    sequence_phase phase;
    uint32_t slot;
    cache_claim claim;

    encoded_span *spans;
    int32_t *tokens;           // with room up to `end`
    uint32_t reply_start, end; // the reply stops when `known` reaches `end`
    uint32_t run_end;          // it leaves its slot there: at `end`, or earlier to be computed again with long RoPE
    uint32_t known, taken;     // the tokens that the host has, and those of them that the caller has
    uint32_t given;            // those that steps take from the host; the sampler hands on the rest
    uint32_t queued;           // positions whose step has been queued, which may be ahead of `known`
    uint32_t reused;           // of the prompt
    uint64_t last_step;        // or its admission, or its request's last chunk; long prompts take turns in this order
    bool paused, not_finite;
    gnl_error failure;               // of encoding its spans
    bool drafting;                   // until its draft tokens have come back, and are confirmed
    uint32_t unconfirmed;            // tokens past `known` that a draft gave, which wait for their masks
    uint32_t draft_from, bad_drafts; // it drafts less often after draft tokens that were all wrong

    sampler_settings settings;
    bool settings_sent;
    gnl_bias *biases;
    size_t bias_count;
    uint32_t *mask;       // if it is constrained
    uint32_t allowed;     // the index of the token that sequence_allow was last called for
    gpu_readback *logits; // if it wants them
};

// A step whose tokens are on their way to the host.
typedef struct sampled_step {
    gpu_readback *results;
    uint32_t rows, count;
    struct sampled_entry {
        sequence *owner;     // NULL when it no longer wants the tokens
        uint32_t row, index; // of its first token, among the results and in the sequence
        uint32_t count;      // more than one for draft tokens
    } entries[RUNNER_MAX_ROWS];
} sampled_step;

struct scheduler {
    runner runner;
    prefix_cache prefixes;
    uint32_t drafts;
    bool drafts_on_budget;
    draft_budget budget;
    uint64_t drafted, accepted;

    struct encoding *encoding; // NULL until a prompt has a span
    uint64_t encoded_views;
    bool encoders_turn;

    sequence *oldest, *newest;
    sequence *in_slot[GNL_MAX_PARALLEL];
    uint32_t running;
    uint64_t preemptions;

    sampled_step steps[SCHEDULER_MAX_AHEAD]; // a ring
    uint64_t sent, collected;                // of those
    bool unsampled;                          // the queued step is the next of them, and lacks its sampler yet
    uint64_t step_count;
    bool read_last; // the latest step was a chunk of a prompt
};

static inline bool scheduler_is_paged(const scheduler *s) {
    return s->runner.slot_pages > 0;
}

static inline claim_progress progress_of(const sequence *q) {
    return (claim_progress){q->known, q->queued};
}

// Gives slots, and room in the cache, to the sequences that are next in line. Others may go back in line for them.
void scheduler_admit(scheduler *s);
// Takes a running sequence's slot and pages, and drops the tokens that are on their way to it.
void scheduler_release(sequence *q, sequence_phase phase);
// The same, if it has had its last token, or the last of this run.
void scheduler_release_if_done(sequence *q);
// Makes room for the positions before `end`. If the cache is full, sequences go back in line: any of them, `q` too. So
// reserve for all of a step before any takes part in it.
bool scheduler_reserve(sequence *q, uint32_t end);

// `asked` is the `drafts` of scheduler_desc.
void drafts_configure(scheduler *s, uint32_t asked);
bool drafts_suit(const sequence *q);
// Puts draft tokens after the known ones, and returns how many.
uint32_t drafts_find(sequence *q);
// Takes the sampler's results for the latest known token and each draft token.
void drafts_receive(sequence *q, const uint32_t *results, uint32_t count);
// Makes them known, as far as their masks have come and allow them.
void drafts_confirm(sequence *q);
// After tokens have arrived.
void drafts_note_time(scheduler *s);

// While no sequence runs. Does prefix_cache_truncate, and with none left, the queued step.
void scheduler_truncate(scheduler *s, uint32_t length);
// The same. Forgets everything, so that the caller can queue steps of its own.
runner *scheduler_lend_runner(scheduler *s);

// Checks that the tokens are in the vocabulary, and leave `spare` places of the context.
bool scheduler_check_tokens(const scheduler *s, const int32_t *tokens, size_t count, uint32_t spare, gnl_error *error);
