// gunnel: language models on any GPU, through WebGPU.
//
// Open a device, load a model on it, create a session, start a request and read its pieces: examples/generate.c.
// For tools, schemas, logprobs and many replies at once, use an engine in place of a session: gunnel/engine.h.
// In every descriptor, zero means the default. A device and everything made from it belong to one thread at a time.
// Free sessions and engines before their model, and models before their device.
#ifndef GUNNEL_H
#define GUNNEL_H

#include "gunnel/base.h"
#include "gunnel/check.h"
#include "gunnel/device.h"
#include "gunnel/download.h"
#include "gunnel/engine.h"
#include "gunnel/model.h"
#include "gunnel/openai.h"
#include "gunnel/speech.h"
#include "gunnel/text.h"

// ---- Sessions ----

// The simple face of an engine: one sequence of tokens, and its KV cache.
typedef struct gnl_session gnl_session;

typedef struct gnl_session_desc {
    uint32_t context; // tokens of prompt plus reply; 0 is the model's length, at most 8192, less if that does not fit
    uint32_t batch;   // prompt tokens per chunk; 0 suits the device, and 1 takes the decode path throughout
    // Where the text repeats itself, draft up to this many tokens (at most 15), and check them in one step. The reply's
    // distribution stays the same. Not with a repeat penalty, nor for models with recurrent layers.
    uint32_t speculate;
} gnl_session_desc;

typedef struct gnl_session_info {
    uint32_t context;
    uint32_t reused_tokens;          // of the latest prompt, those that were already in the cache
    uint64_t cache_bytes;            // the KV cache
    uint64_t work_bytes;             // all other GPU memory of the session
    uint64_t guessed, guessed_right; // draft tokens, over all replies
} gnl_session_info;

typedef struct gnl_request {
    const int32_t *prompt; // the whole sequence; the start that the cache already holds is not computed again
    size_t prompt_length;
    uint32_t max_tokens;          // 0 runs until the model stops or the context is full
    const gnl_sampling *sampling; // NULL is the model's defaults with a fresh seed
    const char *const *stop;      // the answer ends before the first of these strings
    size_t stop_count;
    bool ignore_end; // carry on past end-of-text tokens
    bool raw_text;   // leave the reasoning in the pieces' `text`
    // Asked while waiting for the GPU. Return true to end the reply as GNL_FINISH_CANCELLED.
    bool (*cancelled)(void *user);
    void *user;
} gnl_request;

typedef struct gnl_piece {
    int32_t token;    // -1 when cancelled
    const char *text; // of the answer: whole UTF-8 characters, NUL-terminated, maybe none; valid until the next call
    size_t length;
    gnl_finish finish;     // the last piece may carry text too
    const char *reasoning; // like `text`, of what a reasoning model writes before its answer
    size_t reasoning_length;
} gnl_piece;

GNL_API gnl_session *gnl_session_create(gnl_model *model, const gnl_session_desc *desc, gnl_error *error);
GNL_API void gnl_session_free(gnl_session *session);
GNL_API gnl_session_info gnl_session_describe(const gnl_session *session);

// Begins a reply, and abandons any earlier one. The request is copied.
GNL_API bool gnl_session_start(gnl_session *session, const gnl_request *request, gnl_error *error);
// Waits for the next token. Call it until `piece->finish` is set.
GNL_API bool gnl_session_next(gnl_session *session, gnl_piece *piece, gnl_error *error);

// Forgets all but the first `length` tokens in the cache. A model with recurrent layers may have to compute some of
// those again, but the next prompt then keeps its state at `length`.
GNL_API void gnl_session_truncate(gnl_session *session, uint32_t length);

// Receives `rows` rows of logits, for the tokens from index `first` on. Return false to cancel.
typedef bool gnl_logits_callback(void *user, size_t first, size_t rows, const float *logits);

// Runs `tokens` from an empty cache and hands over the logits that follow each one, in order.
GNL_API bool gnl_session_logits(gnl_session *session, const int32_t *tokens, size_t count,
                                gnl_logits_callback *callback, void *user, gnl_error *error);

// Receives one kernel's share of a step.
typedef void gnl_profile_callback(void *user, const char *kernel, uint32_t dispatches, double seconds);

// Times each kernel of one step of `tokens` tokens (1 is decoding) that follows `depth` tokens. Empties the cache.
GNL_API bool gnl_session_profile(gnl_session *session, uint32_t tokens, uint32_t depth, gnl_profile_callback *callback,
                                 void *user, gnl_error *error);

// ---- Embeddings and reranking ----

// Turns texts into vectors, or with a cross-encoder into scores, many in each step. Free it before its model.
typedef struct gnl_embedder gnl_embedder;

typedef struct gnl_embedder_desc {
    gnl_pooling pooling; // needed when the model states none
    uint32_t context;    // the most tokens in a text; 0 is its max_seq_length, else its length up to 8192
    bool truncate;       // cut a longer text short, in place of refusing it
    bool unnormalized;   // do not scale vectors to length 1
    uint32_t dimensions; // values in a vector; 0 is the model's `width`, and fewer need a `matryoshka` model
} gnl_embedder_desc;

GNL_API gnl_embedder *gnl_embedder_create(gnl_model *model, const gnl_embedder_desc *desc, gnl_error *error);
GNL_API void gnl_embedder_free(gnl_embedder *embedder);

// gnl_tokenize, after the model's own prompt for the `input_type`: "query", "document", or another name that the model
// has. NULL takes the model's default, which is seldom more than nothing.
GNL_API bool gnl_embedding_tokens(const gnl_model *model, const char *input_type, const char *text, size_t length,
                                  gnl_tokens *tokens, gnl_error *error);

// Takes texts as either function gives them, and writes `dimensions` values for each to `vectors`.
GNL_API bool gnl_embed(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, float *vectors, gnl_error *error);

// Writes a score for each document to `scores`. The higher it is, the better the document answers the query.
GNL_API bool gnl_rerank(gnl_embedder *embedder, const char *query, const char *const *documents, size_t count,
                        float *scores, gnl_error *error);

#endif
