// Requests in OpenAI's shapes, and the JSON of their replies. Nothing here blocks, or reads a clock.
#pragma once

#include "base/text.h"
#include "chat/openai/api_error.h"
#include "session/scheduler.h"
#include "tokenizer/budget.h"

// ---- /chat/completions and /completions ----

// What the completions of one model share. The model has a tokenizer, and outlives it.
typedef struct completer completer;

completer *completer_create(const gnl_model *model, gnl_error *error);
void completer_free(completer *owner);
// Builds the tables that JSON replies and tool calls need, so that the first such request does not wait for them.
bool completer_prepare(completer *owner, gnl_error *error);

enum { COMPLETION_MAX_CHOICES = 16 }; // `n` times the prompts; each is a sequence

typedef struct completion completion;

typedef struct completion_desc {
    bool chat;                // /chat/completions, or else /completions
    const char *request_json; // the body
    const char *model_name;
    const char *chat_template; // Jinja source; NULL is the model's own
    bool control;              // spellings in a "prompt" become control tokens
    uint64_t random;           // makes the reply's ids, and the seed of a request that has none
    int64_t created;           // seconds since 1970
    double seconds;            // on the monotonic clock that completion_poll is given
    token_budget budget;       // with a context, a prompt that does not fit it is refused at once
} completion_desc;

// Checks the request and tokenizes its prompt. It changes nothing shared, so any thread may call it. The functions
// below belong to the scheduler's thread, but for completion_free of one that is not running.
completion *completion_create(const completer *owner, const completion_desc *desc, api_error *error);
// Also ends its sequences.
void completion_free(completion *c);
bool completion_is_stream(const completion *c);
// The parameters that it does not know, as ignored.h lists them.
const char *completion_ignored(const completion *c);

// Checks that the prompt fits the context, and puts the reply in line.
bool completion_start(completion *c, completer *owner, scheduler *s, api_error *error);
// The choices that wait, and are not in the scheduler's line yet.
uint32_t completion_held_back(const completion *c);
// Whether any choice has a slot.
bool completion_is_running(const completion *c);
// Lets the first `awake` of its unfinished choices write, and pauses the others.
void completion_pause(completion *c, size_t awake);
// Lets go of the scheduler, the completer and the model. Started again on the same model, the reply goes on.
void completion_stop(completion *c);
// Call it between scheduler_collect and scheduler_feed, until `done`. Appends to the array `out` what is ready: the
// chunks of a stream, or in the end the whole reply. Its failure concerns this completion alone.
bool completion_poll(completion *c, double seconds, json_t *out, bool *done, api_error *error);

typedef struct completion_counts {
    size_t choices;
    size_t prompt_tokens, cached_tokens, reply_tokens; // so far
    double prompt_seconds;                             // from the request to its first token, once that has come
    double reply_seconds;                              // from the first token to the latest
} completion_counts;

completion_counts completion_describe(const completion *c);

// ---- /embeddings ----

enum { EMBEDDINGS_MAX_INPUTS = 2048 };

typedef struct embeddings_desc {
    const char *request_json;
    token_budget budget; // its context is the embedder's
    bool truncate;       // unless the request says otherwise
    bool takes_ids;      // clients may send ids, which nothing shows to be of this model's vocabulary
} embeddings_desc;

typedef struct embeddings_request {
    gnl_tokens *texts; // for gnl_embed or embedder_prepare
    size_t count, tokens;
    bool base64, truncate;
    text ignored; // as for a completion
} embeddings_request;

// Any thread may call it. Free the request even if this fails.
bool embeddings_request_read(embeddings_request *request, const gnl_model *model, const embeddings_desc *desc,
                             api_error *error);
void embeddings_request_free(embeddings_request *request);
// `vectors` holds `width` values for each text. NULL when memory ran out.
json_t *embeddings_reply(const embeddings_request *request, const float *vectors, uint32_t width,
                         const char *model_name);
