// Runs sequences of one model side by side. Those that are writing share each step, and prompts are read a chunk at a
// time between those steps. It deals in tokens, and knows nothing of text. Nothing here blocks: a host repeats
//
//     scheduler_collect, sequence_take for each sequence, scheduler_feed, and a wait for the device.
#pragma once

#include "models/model.h"
#include "sampler/sampler.h"
#include "session/spans.h"

typedef struct scheduler scheduler;
typedef struct sequence sequence;

static inline uint32_t scheduler_suitable_parallel(bool discrete_gpu) {
    return discrete_gpu ? 16 : 4;
}

typedef struct scheduler_desc {
    uint32_t context, batch; // as in gnl_session_desc
    // Sequences that run at once, over a paged cache that also keeps earlier prompts. Zero runs one at a time, over a
    // plain cache that keeps the latest.
    uint32_t parallel;
    uint32_t cache_tokens; // of all pages; 0 is twice the context, if that fits
    uint32_t drafts;       // `speculate` of gnl_engine_desc, for a sequence that runs alone
} scheduler_desc;

typedef struct scheduler_info {
    uint32_t context, parallel;
    uint32_t cache_tokens, used_tokens; // the cache's size, and the part that running sequences hold
    uint32_t running, waiting;
    uint64_t cache_bytes, work_bytes;
    uint64_t preemptions; // times that a sequence gave up its pages, to be computed again later
    uint64_t drafted, accepted;
    uint64_t encoded_views; // that the cache of views did not have
} scheduler_info;

scheduler *scheduler_create(gnl_model *model, const scheduler_desc *desc, gnl_error *error);
// Free its sequences first.
void scheduler_free(scheduler *s);
scheduler_info scheduler_describe(const scheduler *s);
// Builds the plans that replies to prompts of up to `longest` tokens can need, so that none waits for shaders to
// compile.
bool scheduler_build_plans(scheduler *s, uint32_t longest, gnl_error *error);

// Both fail only when the device has, or memory ran out. Free the sequences then, and a paged scheduler too.

// Hands the tokens that have arrived to their sequences.
bool scheduler_collect(scheduler *s, gnl_error *error);
// Submits as much work as the device has room for.
bool scheduler_feed(scheduler *s, gnl_error *error);

// Checks that the token is in the vocabulary.
bool model_check_token(const gnl_model *model, int32_t token, gnl_error *error);

// All of it is copied.
typedef struct sequence_desc {
    const int32_t *tokens;
    size_t count;
    const encoded_span *spans; // the positions that are no tokens
    size_t span_count;
    size_t replied;      // the last so many are the start of the reply, which goes on from a lost device
    uint32_t max_tokens; // still to write; 0 runs until the context is full
    gnl_sampling sampling;
    float presence_penalty, frequency_penalty; // as OpenAI defines them, over the reply
    const gnl_bias *biases;
    size_t bias_count;
    // The same address for the sequences of one request, as slots and pages are shared by request. NULL is alone.
    const void *request;
    uint64_t cache_scope; // sequences share the cache only within one scope,
    uint64_t adapter;     // and only if this key of what changes their weights is the same
    bool fresh;           // take nothing from the cache, and leave nothing in it
    bool constrained;     // each token waits for sequence_allow, and so does every sequence in its step
    bool wants_logits;    // each token comes with its logits; the next then waits until this one is taken
} sequence_desc;

// Checks the request, and puts it last in line.
sequence *sequence_create(scheduler *s, const sequence_desc *desc, gnl_error *error);
// Ends it, finished or not. Its place is free at once, and what it computed stays in the cache unless it is fresh.
void sequence_free(sequence *q);

typedef struct sampled_token {
    int32_t token;
    bool last;           // max_tokens or the context ran out
    const float *logits; // the model's own, if wanted; valid until scheduler_feed
} sampled_token;

// Sets `ready` and `next` when a token has arrived. Its failure concerns this sequence alone.
bool sequence_take(sequence *q, sampled_token *next, bool *ready, gnl_error *error);
// Limits the next token of a constrained sequence; call it after creating the sequence, and after each token it goes on
// from. Bit t % 32 of `mask[t / 32]` allows token t, for all of the model's `vocabulary`. NULL allows all.
void sequence_allow(sequence *q, const uint32_t *mask);
// Whether it is in line for a slot.
bool sequence_is_waiting(const sequence *q);
// While it is paused it keeps its slot, but joins no further step once its prompt is read.
void sequence_pause(sequence *q, bool paused);
// The prompt's tokens that the cache held. Known by the time of the first token.
uint32_t sequence_reused(const sequence *q);
