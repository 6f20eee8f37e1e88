// Where the front's threads meet. Each connection's thread leaves its request here and waits; the supervisor's loop
// carries requests to the worker, and its frames back. Every function takes the lock itself.
#pragma once

#include "protocols/ignored.h"
#include "protocols/json_text.h"
#include "protocols/registry.h"
#include "server/channel.h"
#include "server/metrics.h"
#include "server/recall.h"

typedef enum engine_state {
    ENGINE_LOADING,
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

// A request for the worker. Zero is empty. Its connection's thread owns it, and writes `body` until relay_submit.
typedef struct ticket {
    uint64_t id;
    const endpoint *endpoint;
    text body;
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

typedef struct relay {
    uv_mutex_t lock;
    uv_async_t *wake; // the supervisor's loop
    uint32_t queue, places;
    engine_state state;
    gnl_error trouble; // why it is failing
    bool draining;
    text model;       // as /v1/models lists it
    ticket **tickets; // those that have not ended, oldest first
    size_t ticket_count, ticket_capacity;
    size_t open_tickets; // with those whose reply is still being sent
    uint64_t last_id;
    text cancels;
    metrics metrics;
    ignored_log ignored;
    recall kept;
} relay;

bool relay_open(relay *self, uv_async_t *wake, uint32_t queue);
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
// Parsed anew. NULL until the first worker is ready.
json_t *relay_model(relay *self);

// ---- For the supervisor ----

// Appends the frames that wait for the worker, if that is ready.
void relay_take_outgoing(relay *self, text *frames);
void relay_receive(relay *self, const frame *next);
// Fails the requests that the worker had taken. The others wait for the next one.
void relay_lose_worker(relay *self, const gnl_error *cause);
void relay_count_restart(relay *self);
// Fails every request, and those to come until a worker is ready.
void relay_give_up(relay *self, const gnl_error *cause);
// Admits no more. True once every reply is out.
bool relay_drain(relay *self);
