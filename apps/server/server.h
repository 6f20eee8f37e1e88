// The server's processes. The front speaks HTTP and never touches the GPU. It starts a worker for each model that is in
// use, and another when that one dies.
#pragma once

#include "gunnel.h"

// ---- The front ----

typedef struct name_list {
    const char *const *items;
    size_t count;
} name_list;

typedef struct offered_model {
    const char *name;
    const char *listing;     // as /v1/models lists it, in JSON; its worker adds to the "meta"
    uint64_t bytes;          // of the device's memory, while it is loaded
    char **worker_arguments; // make this program run its worker; from argv[0] up to a NULL
} offered_model;

typedef struct server_desc {
    const offered_model *models;
    uint32_t model_count;
    uint64_t memory_bytes;     // for those that are loaded together
    double keep_alive_seconds; // until an idle one is unloaded; may be infinite
    const char *host;
    uint32_t port;            // 0 takes a free one
    const char *key;          // may be NULL on loopback
    name_list hosts, origins; // allowed, beyond the server's own; "*" is any
    uint32_t queue;           // requests that may wait for a place
    uint32_t body_mib;
    uint32_t idle_seconds, drain_seconds, stall_seconds;
    bool log_requests;
    // NULL is the model's own. Workers get it from the front, as a pipe can be read only once.
    const char *chat_template;
    gnl_logger log; // called from any thread
    // Called once: with the context of a lone model, when that is ready; with 0 for several, at once.
    void (*on_ready)(const char *url, uint32_t context);
} server_desc;

static inline bool server_has_one_model(const server_desc *desc) {
    return desc->model_count == 1;
}

// Whether only this machine can reach `host`. Fails when it names no address.
bool server_host_is_loopback(const char *host, bool *loopback, gnl_error *error);
// As Ollama writes them: seconds, or such as "90s" or "1h30m". A negative one is infinite.
bool server_parse_duration(const char *words, double *seconds);
// Serves until SIGTERM or SIGINT. Fails when it cannot listen, or a lone model's first worker cannot start.
bool server_run(const server_desc *desc, gnl_error *error);

// ---- The worker ----

typedef struct worker worker;

typedef struct worker_desc {
    const char *model_name;
    uint32_t context, parallel, cache_tokens; // 0 suits the device
    bool shares_device;                       // with other models
    uint32_t allotted_tokens;                 // then, the cache that fits its share
    uint32_t speculate;
    gnl_pooling pooling;
    bool truncate, takes_ids; // for embeddings, as in embeddings_desc
    bool control;             // spellings in a "prompt" become control tokens
} worker_desc;

// Connects to the front. From then on, the process ends soon after the front does, whatever its main thread is at.
worker *worker_connect(gnl_error *error);
// Makes the cache, and starts to compile what replies need. The model's weights may still be on their way.
bool worker_prepare(worker *self, gnl_device *device, gnl_model *model, const worker_desc *desc, gnl_error *error);
// Answers requests until the front lets go, or the device fails.
bool worker_serve(worker *self, gnl_error *error);
// Tells the front why this worker cannot go on, and waits to be ended: a failed device may not even close.
_Noreturn void worker_give_up(worker *self, const gnl_error *cause);
void worker_disconnect(worker *self);
