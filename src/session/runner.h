// Runs a model over tokens: its KV cache, its plans for each batch shape, and the small buffers that drive them.
#pragma once

#include "ops/recurrent.h"
#include "plan/replay.h"
#include "sampler/sampler.h"
#include "session/scheduler.h"

enum {
    RUNNER_SMALL_BATCH = 64,
    RUNNER_MEDIUM_BATCH = 512,  // a larger one reads faster, but keeps running replies waiting
    RUNNER_LONGEST_SPAN = 1120, // that attends both ways: Gemma 4's largest picture
    RUNNER_MAX_ROWS = GNL_MAX_PARALLEL,
};

// Recurrent states that a paged cache keeps, beside the live one of each sequence.
#define PAGED_SNAPSHOTS(slots) ((slots) + 3)

typedef enum plan_kind {
    PLAN_CHUNK, // of one prompt; see runner_takes_riders
    PLAN_ROWS,  // of any sequences, each row with its logits
    PLAN_ALL_LOGITS,
    PLAN_SAMPLE,
} plan_kind;

typedef struct step_plan {
    plan_kind kind;
    uint32_t rows;    // the most that it takes
    bool short_cache; // no position reaches ATTENTION_SHORT_CACHE
    bool spans;       // some rows of a chunk are an encoder's
    bool shifted;     // see plan_reads_the_sampler
} step_plan;

// Four sizes of chunk, and five with spans. For each power of two up to RUNNER_MAX_ROWS, and for one shifted row, a
// short cache and a long one.
enum { RUNNER_MAX_PLANS = 4 + 5 + 2 * 8 + 2 };

typedef struct runner {
    gnl_model *model;
    nn_cache cache;
    uint32_t slots;        // sequences at once
    uint32_t batch;        // the most tokens in a chunk of a prompt
    uint32_t logits_batch; // the same, when every token needs logits
    uint32_t span_batch;   // the same, when it has a span that cannot be cut
    uint32_t longest_span; // of those
    uint32_t rows;         // the most tokens in a step of several entries, or of draft tokens
    uint32_t slot_pages;   // the width of the page table; 0 for a plain cache
    sampler sampler;
    gpu_range inputs, route, logits, all_logits;
    gpu_range encoded; // for each of an encoder's outputs, `span_batch` rows; made when first needed
    uint32_t encoded_count;
    state_route route_sent; // what `route` holds
    uint32_t *staging;      // the host's copy of `inputs`
    struct built_plan {
        step_plan shape;
        plan *plan;
    } plans[RUNNER_MAX_PLANS]; // each is built when first needed
    uint32_t plan_count;
    replay queue; // the step being submitted
} runner;

// After a failure, free `r` as usual.
bool runner_create(runner *r, gnl_model *model, const scheduler_desc *desc, gnl_error *error);
void runner_free(runner *r);
uint64_t runner_work_bytes(const runner *r);
// In the order of need, and only those for prompts of up to `longest` tokens.
bool runner_build_plans(runner *r, uint32_t longest, gnl_error *error);

// What a session of this model would take on a discrete GPU. Its `work_bytes` is an estimate.
gnl_session_info runner_estimate(const gnl_model *model, uint32_t context);

// Which rows of an entry the sampler draws from.
typedef enum entry_sampling { SAMPLE_LAST, SAMPLE_NONE, SAMPLE_DRAFTS } entry_sampling;

// One sequence's share of a step.
typedef struct step_entry {
    const int32_t *tokens; // NULL for the one that the sampler left in the slot
    uint32_t position, count;
    uint32_t slot;
    uint32_t length;       // of the text so far, if that reaches past the entry
    const uint32_t *pages; // of a paged cache: up to the entry's end
    state_route route;     // only a step's first entry has one
    entry_sampling sampling;
    const spanned_text *text; // all of the sequence; NULL is one without spans
} step_entry;

// Each of these replaces the queue, so the last step must have been submitted or be unwanted.

// Queues up to `batch` tokens. The last one's logits go to the first row of `r->logits`.
bool runner_queue_chunk(runner *r, const step_entry *entry, gnl_error *error);
// True when a chunk can share its step with a token of each other sequence: those ride along.
bool runner_takes_riders(const runner *r);
// Queues riders, and as the last entry a chunk. Entry i has row i of `r->logits`.
bool runner_queue_with_riders(runner *r, const step_entry *entries, uint32_t count, gnl_error *error);
// As runner_queue_chunk, but sets `logits` to the range that receives a row for each token.
bool runner_queue_all_logits(runner *r, const step_entry *entry, gpu_range *logits, gnl_error *error);
// Queues up to `rows` tokens, each with its row of `r->logits`. A recurrent model takes one token in an entry.
bool runner_queue_rows(runner *r, const step_entry *entries, uint32_t count, gnl_error *error);

// Call it before any chunk with spans.
bool runner_open_spans(runner *r, uint32_t outputs, gnl_error *error);
// Gives `count` rows of the next step one of the encoder's outputs.
bool runner_write_encoded(const runner *r, uint32_t output, uint32_t first_row, uint32_t count, const float *values,
                          gnl_error *error);

// Adds the sampler to the queue, for the first `rows` rows of `r->logits`.
bool runner_add_sampler(runner *r, uint32_t rows, gnl_error *error);

// Shared by runner.c and runner_memory.c.
bool runner_create_range(const runner *r, gpu_range *range, uint64_t bytes, gnl_error *error);
