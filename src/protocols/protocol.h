// A request in some wire format, and its reply in the same. A codec knows one format; this is what they all share.
#pragma once

#include "base/api_error.h"
#include "base/text.h"
#include "gunnel.h"

#include <jansson.h>
#include <stdatomic.h>

typedef struct codec codec;

typedef struct protocol_desc {
    const codec *codec;
    const char *request_json; // the body
    const char *recalled;     // for a codec that `recalls`: an object of the kept records that the body names, or NULL
    const char *model_name;
    bool control, truncate, takes_ids; // as in gnl_openai_desc
    uint64_t random;                   // makes the reply's ids, and the seed of a request that has none
    int64_t created;                   // seconds since 1970
    double arrived;                    // by platform_seconds
    const atomic_bool *cancelled;      // as in a token_budget
    size_t form_bytes;                 // of a body that is a form, and so may hold NULs
    gnl_recording *recording;          // as in gnl_openai_desc
} protocol_desc;

// A codec's own struct begins with this.
typedef struct protocol_request {
    const codec *codec;
    gnl_reply *reply; // NULL once it is released, and for a request that has its `answer`
    bool stream, opened;
    text answer;     // the whole reply, if it needs no engine
    text kept;       // records for the host to keep, once the reply is written: an id and its JSON, each with a NUL
    text ignored;    // the parameters that the codec does not know, as ignored.h lists them
    gnl_usage usage; // as of the latest event
} protocol_request;

// Those that return bool, but for `read`, fail only when memory runs out.
struct codec {
    size_t size; // of its struct, which starts as zeros
    // Sets `reply` or `answer`, `stream` and `ignored`. It changes nothing shared.
    bool (*read)(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error);
    // Appends the chunks that open a stream. May be NULL, as may the next.
    bool (*open)(protocol_request *request, json_t *chunks);
    // Takes in each event, and for a stream appends the chunks that it completes.
    bool (*hear)(protocol_request *request, const gnl_event *event, json_t *chunks);
    // The reply that is not streamed, made once after its last event, and about how many bytes it has. These two use
    // neither `reply` nor the engine.
    json_t *(*whole)(protocol_request *request);
    size_t (*whole_bytes)(const protocol_request *request);
    // Frees what its members hold, even after a failed `read`. May be NULL.
    void (*clear)(protocol_request *request);
    // Appends a chunk that says nothing, so that no client or proxy gives up on a silent stream.
    bool (*keep_alive)(protocol_request *request, json_t *chunks);
    // Set only if its requests are multipart forms: the Content-Type of the whole reply to one.
    const char *(*form_reply_type)(span form);
    bool exact_numbers; // its JSON holds a client's or a model's numbers, and not just floats
    bool recalls;       // a request may name records that earlier ones kept
};

// Any thread may call it. Unless it has its `answer`, then submit it, on the engine's thread.
protocol_request *protocol_prepare(gnl_engine *engine, const protocol_desc *desc, api_error *error);
bool protocol_submit(protocol_request *request, api_error *error);
// Takes the events that polling the engine has made, and appends any chunks to the array. Call it until `done`.
bool protocol_poll(protocol_request *request, json_t *chunks, bool *done, api_error *error);
// Ends the reply. From then on any thread may have the request, to make its whole reply and to free it.
void protocol_release(protocol_request *request);
void protocol_free(protocol_request *request);
