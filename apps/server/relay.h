// Where the front's threads meet. Each connection's thread leaves its request here and waits; the front's loop
// carries requests to their models' workers, and their frames back. Every function takes the lock itself.
#pragma once

#include "base/json_text.h"
#include "protocols/ignored.h"
#include "protocols/registry.h"
#include "server/channel.h"
#include "server/metrics.h"
#include "server/recall.h"
#include "server/target.h"

typedef enum engine_state {
    ENGINE_UNLOADED,
    ENGINE_LOADING, // a lone model, for the first time
    ENGINE_READY,
    ENGINE_RESTARTING,
    ENGINE_FAILING, // restarts keep failing, so requests no longer wait for one
} engine_state;

typedef enum ticket_stage {
    TICKET_NONE,
    TICKET_RECEIVING, // it has a place, and its body is on the way
    TICKET_WAITING,   // for a worker
    TICKET_SENT,
    TICKET_TAKEN,
    TICKET_ENDED,
} ticket_stage;

// A request for a worker. Zero is empty. Its connection's thread owns it, and writes `body` and `target` until
// relay_submit.
typedef struct ticket {
    uint64_t id;
    const endpoint *endpoint;
    text body;
    target target;
    ticket_stage stage;
    unsigned sendings;
    uv_cond_t changed;
    unsigned status;
    size_t chunks; // of a stream, so far
    text output;
    text ignored; // parameters; it no longer changes once there is output
} ticket;

// What has come for a ticket.
typedef struct delivery {
    text bytes; // a JSON body, or a stream's chunks
    bool streams, ended;
    unsigned status; // once it has ended
} delivery;

// What decides whether a model stays loaded. Requests are known by their ids, which grow.
typedef struct model_use {
    uint64_t first_waiting, last_sent; // 0 is none
    size_t running;
    double expires; // by platform_seconds, if no request comes
} model_use;

// One model's part of the relay.
typedef struct station {
    engine_state state;
    gnl_error trouble; // why it is failing
    uint32_t places;
    uint64_t awaited_by; // the requests up to this one may have waited for its worker, so none of them is held back
    uint64_t last_sent;
    double keep_alive_seconds, idle_since;
    text meta; // from its latest worker
    text cancels;
    gnl_engine_info load;
} station;

typedef struct relay {
    const server_desc *desc;
    uv_mutex_t lock;
    uv_async_t *wake; // the front's loop
    station *stations;
    bool draining;
    ticket **tickets; // those that have not ended, oldest first
    size_t ticket_count, ticket_capacity;
    size_t open_tickets; // with those whose reply is still being sent
    uint64_t last_id;
    metrics metrics;
    ignored_log ignored;
    recall kept;
} relay;

bool relay_open(relay *self, uv_async_t *wake, const server_desc *desc);
void relay_close(relay *self);

// ---- For connections ----

// Takes a place, and returns 0; or else the HTTP status of the refusal.
unsigned relay_admit(relay *self, ticket *request, const endpoint *wanted, api_error *error);
void relay_submit(relay *self, ticket *request);
// Waits at most `seconds` for bytes or the end. `next->bytes` is replaced.
void relay_await(relay *self, ticket *request, double seconds, delivery *next);
// Cancels it unless it has ended, and frees what it holds.
void relay_release(relay *self, ticket *request);

void relay_count_request(relay *self, const char *route, unsigned status);
void relay_log_ignored(relay *self, const ticket *request, const gnl_logger *log);
void relay_write_metrics(relay *self, text *out);
// Appends the body of /health, and returns whether all is well.
bool relay_write_health(relay *self, bool with_cause, text *out);
// The model as /v1/models lists it, parsed anew. NULL while a lone one first loads.
json_t *relay_listing(relay *self, uint32_t model);

// ---- For the front's loop ----

// Sets one for each model.
void relay_read_uses(relay *self, model_use *uses);
// Appends the frames that wait for the model's worker, if that is ready. Requests from `held_from` on stay, unless it
// is 0.
void relay_take_outgoing(relay *self, uint32_t model, uint64_t held_from, text *frames);
void relay_receive(relay *self, uint32_t model, const frame *next);
// Fails the requests that the worker had taken. The others wait for the next one.
void relay_lose_worker(relay *self, uint32_t model, const gnl_error *cause);
// It has no worker, and none is on its way.
void relay_set_unloaded(relay *self, uint32_t model);
void relay_count_restart(relay *self);
// Fails the model's requests, and those to come until it is ready or unloaded.
void relay_give_up(relay *self, uint32_t model, const gnl_error *cause);
// Fails every request, and all to come.
void relay_cut_off(relay *self, const gnl_error *cause);
// Admits no more. True once every reply is out.
bool relay_drain(relay *self);
