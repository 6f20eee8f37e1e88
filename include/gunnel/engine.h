// The engine: requests go in, and the events of their replies come out. It runs many replies at once.
//
// Start a reply, and call gnl_reply_wait until GNL_EVENT_DONE: examples/tool_call.c. Or start many, and repeat
// gnl_engine_wait, then gnl_reply_next for each: examples/many_replies.c. Only those two waits, and gnl_engine_yield,
// block.
#ifndef GUNNEL_ENGINE_H
#define GUNNEL_ENGINE_H

#include "model.h"

// ---- Engines ----

// A KV cache, and the replies that share it. Free its replies first.
typedef struct gnl_engine gnl_engine;

enum { GNL_MAX_PARALLEL = 64, GNL_MAX_DRAFT_TOKENS = 15 }; // for `parallel` and `speculate`
enum { GNL_PARALLEL_AUTO = 0x7fffffff };                   // as many as suit the device
// With `parallel`: drafts that are timed, and stop while they have cost over 1% more time than they saved.
enum { GNL_SPECULATE_AUTO = 0x7fffffff };

// What an engine takes memory for.
typedef enum gnl_engine_use {
    GNL_USE_ANY, // all that the model was made for
    GNL_USE_TEXT,
    GNL_USE_EMBEDDINGS, // or reranking; it has no KV cache, and leaves an unstated pooling to each request
} gnl_engine_use;

typedef struct gnl_engine_desc {
    // Tokens of prompt plus reply. 0 is the model's length, at most `cache_tokens` or else 8192; less if that does not
    // fit.
    uint32_t context;
    // Replies that share each step, over a cache in pages of 32 tokens that also keeps earlier prompts. With 0 they
    // take turns over a plain cache, which needs the least memory. Further replies wait in line.
    uint32_t parallel;
    uint32_t cache_tokens;     // of a paged cache; 0 is twice the context, if that fits
    uint32_t batch, speculate; // as for a session, or GNL_SPECULATE_AUTO
    const char *chat_template; // Jinja source, which is copied; NULL is the model's own
    gnl_pooling pooling;       // lets a model that states none give embeddings
    gnl_engine_use use;
} gnl_engine_desc;

typedef struct gnl_engine_info {
    uint32_t context;           // 0 when the model writes no text
    uint32_t embedding_context; // 0 when it gives no embeddings
    uint32_t parallel;
    uint32_t running, waiting;          // choices of replies
    uint32_t cache_tokens, used_tokens; // the cache's size, and of a paged one, the part that running replies hold
    bool busy;                          // the device has work, maybe for a reply that has ended; go on polling
    uint64_t cache_bytes, work_bytes;   // the KV cache, and all other GPU memory
    uint64_t preemptions;               // times that a reply gave up its place, to be computed again later
    uint64_t drafted, accepted;         // draft tokens
} gnl_engine_info;

GNL_API gnl_engine *gnl_engine_create(gnl_model *model, const gnl_engine_desc *desc, gnl_error *error);
GNL_API void gnl_engine_free(gnl_engine *engine);
GNL_API gnl_engine_info gnl_engine_describe(const gnl_engine *engine);
// Starts to compile every shader, and builds the tables for schemas and tools, so that no reply waits for them.
// On a software adapter, shaders are still compiled as they are needed.
GNL_API bool gnl_engine_warm_up(gnl_engine *engine, gnl_error *error);
// Only starts to compile, on any adapter, and only for prompts of up to `longest_prompt` tokens, unless that is 0.
GNL_API bool gnl_engine_compile(gnl_engine *engine, uint32_t longest_prompt, gnl_error *error);

// Turns the tokens that have arrived into events, and gives the GPU more work. It fails only when the device has, or
// memory ran out, and then so does every reply that was under way.
GNL_API bool gnl_engine_poll(gnl_engine *engine, gnl_error *error);
// Polls until any reply gains an event or fails, none is under way, or `seconds` have passed.
GNL_API bool gnl_engine_wait(gnl_engine *engine, double seconds, gnl_error *error);
// For a loop of your own, between two polls. Sleeps for at most a millisecond, and less soon after the GPU finished
// work.
GNL_API void gnl_engine_yield(const gnl_engine *engine);

// ---- Requests ----

typedef struct gnl_tool {
    const char *name, *description;
    const char *parameters; // the JSON schema of its arguments; NULL takes none
    bool strict;            // refuse a schema that cannot be enforced in full
} gnl_tool;

typedef enum gnl_tool_choice { GNL_TOOLS_AUTO, GNL_TOOLS_NONE, GNL_TOOLS_REQUIRED } gnl_tool_choice;

typedef struct gnl_bias {
    int32_t token;
    float bias; // added to its logit
} gnl_bias;

enum { GNL_MAX_CHOICES = 16, GNL_MAX_TOP_LOGPROBS = 20 };

// All of it is copied.
typedef struct gnl_reply_desc {
    // Either a conversation, which goes through the chat template,
    const gnl_message *messages;
    size_t message_count;
    gnl_thinking thinking;
    // or prompts to continue, as gnl_tokenize or gnl_chat_tokens gives them.
    const gnl_tokens *prompts;
    size_t prompt_count;
    uint32_t choices; // replies to the conversation or to each prompt, GNL_MAX_CHOICES in all; 0 is one

    // A conversation shows the model its tools. Prompts must do that themselves.
    const gnl_tool *tools;
    size_t tool_count;
    gnl_tool_choice tool_choice;
    const char *const *allowed_tools; // unless NULL, only the tools with these names may be called
    size_t allowed_tool_count;
    bool single_call; // at most one call in a reply

    const char *schema; // a JSON schema that the answer must follow
    bool json;          // with no schema: the answer is any JSON object

    const gnl_sampling *sampling;              // NULL is the model's defaults with a fresh seed
    float presence_penalty, frequency_penalty; // taken from a token's logit if, and each time, the reply has it
    const gnl_bias *biases;
    size_t bias_count;

    uint32_t max_tokens;     // 0 runs until the model stops or the context is full
    const char *const *stop; // the answer ends before the first of these strings, unless it must be JSON or calls
    size_t stop_count;
    bool ignore_end; // carry on past end-of-text tokens
    bool raw_text;   // leave the reasoning in the text

    bool logprobs;
    uint32_t top_logprobs; // with `logprobs`, how many of the likeliest tokens to list

    bool no_cache;        // take no prompt from the cache, and leave none in it
    uint64_t cache_scope; // the cache shares prompts only among requests with the same number
} gnl_reply_desc;

// Refuses a `schema` that a reply would refuse, with no need for a GPU.
GNL_API bool gnl_schema_check(const gnl_tokenizer *tokenizer, const char *schema, gnl_error *error);

// ---- Replies ----

typedef struct gnl_reply gnl_reply;

typedef enum gnl_finish {
    GNL_FINISH_NONE,   // more follows
    GNL_FINISH_STOP,   // the model ended its reply, or wrote a stop string
    GNL_FINISH_LENGTH, // max_tokens or the context ran out
    GNL_FINISH_CANCELLED,
    GNL_FINISH_CALLS, // it ended with calls, and waits for their results
} gnl_finish;

// A token gives those of the first five that apply, in this order.
typedef enum gnl_event_kind {
    GNL_EVENT_NONE,      // nothing yet
    GNL_EVENT_REASONING, // `text` is more of what a reasoning model writes before its answer
    GNL_EVENT_TEXT,      // `text` is more of the answer
    GNL_EVENT_CALL,      // a call begins: `text` is its tool's name
    GNL_EVENT_ARGUMENTS, // `text` is more of that call's JSON arguments
    GNL_EVENT_TOKEN,     // the token itself, with its logprobs if they were asked for
    GNL_EVENT_FINISH,    // the last event of a choice
    GNL_EVENT_DONE,      // the last of the reply, which repeats from then on
} gnl_event_kind;

// By the model's own logits, before any penalty, filter or schema.
typedef struct gnl_logprob {
    int32_t token;
    double logprob;
} gnl_logprob;

typedef struct gnl_usage {
    size_t choices;
    size_t prompt_tokens, cached_tokens, reply_tokens; // over all prompts and choices
    double prompt_seconds;                             // from the request to its first token, once that has come
    double reply_seconds;                              // from the first token to the latest
} gnl_usage;

// What it points to is valid until the reply's next event is taken.
typedef struct gnl_event {
    gnl_event_kind kind;
    uint32_t choice;  // from 0; those of the first prompt come first
    const char *text; // whole UTF-8 characters, NUL-terminated; empty where the kind has none
    size_t length;

    uint32_t call;       // CALL and ARGUMENTS: its number in the choice, from 0
    const char *call_id; // CALL: for the gnl_call, and for the message with its result

    int32_t token;          // TOKEN
    bool has_logprobs;      // they were asked for, and this is no end-of-text token
    double logprob;         // that token's
    const gnl_logprob *top; // the likeliest first
    uint32_t top_count;

    gnl_finish finish; // FINISH, and the TOKEN before it
    gnl_usage usage;   // up to this event
} gnl_event;

// Checks the request, and puts its reply in line.
GNL_API gnl_reply *gnl_reply_start(gnl_engine *engine, const gnl_reply_desc *desc, gnl_error *error);
// The same in two steps. The first does the slow work on text and changes nothing shared, so any thread may call it
// while another polls, and may free a reply that was not submitted.
GNL_API gnl_reply *gnl_reply_prepare(gnl_engine *engine, const gnl_reply_desc *desc, gnl_error *error);
GNL_API bool gnl_reply_submit(gnl_reply *reply, gnl_error *error);

// Takes the next event that polling has made, or GNL_EVENT_NONE. After the events of a reply that failed, it fails.
GNL_API bool gnl_reply_next(gnl_reply *reply, gnl_event *event, gnl_error *error);
// The same, but polls the engine until there is one. The events of other replies are kept for them.
GNL_API bool gnl_reply_wait(gnl_reply *reply, gnl_event *event, gnl_error *error);

// Finishes its unfinished choices as GNL_FINISH_CANCELLED. Their places are free at once.
GNL_API void gnl_reply_cancel(gnl_reply *reply);
// Also ends it, finished or not.
GNL_API void gnl_reply_free(gnl_reply *reply);

// A reply that writes text can outlive a lost device. Detach it, free its engine, model and device, and resume it on an
// engine of the same model. It goes on after the tokens that it has. A failure that it had is forgotten.
GNL_API void gnl_reply_detach(gnl_reply *reply);
GNL_API bool gnl_reply_resume(gnl_reply *reply, gnl_engine *engine, gnl_error *error);

// ---- Embeddings ----

// All of it is copied.
typedef struct gnl_embedding_desc {
    const gnl_tokens *texts; // as gnl_embedding_tokens gives them
    size_t text_count;
    gnl_pooling pooling; // 0 is the engine's, or else the model's
    uint32_t dimensions; // values in a vector; 0 is the model's `width`, and fewer need a `matryoshka` model
    bool truncate;       // cut a text that is longer than the `embedding_context`, in place of refusing it
} gnl_embedding_desc;

// A reply whose only event is GNL_EVENT_DONE. It shares the GPU with the engine's other replies.
GNL_API gnl_reply *gnl_embedding_start(gnl_engine *engine, const gnl_embedding_desc *desc, gnl_error *error);
// Its vectors, end to end and each of length 1, once it has them all; otherwise NULL. They last as long as the reply.
GNL_API const float *gnl_reply_vectors(const gnl_reply *reply);

#endif
