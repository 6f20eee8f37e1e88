// The OpenAI-compatible server, in two processes. The front speaks HTTP and never touches the GPU. It starts a worker,
// which holds the model, and starts another when that one dies.
#pragma once

#include "gunnel.h"

// ---- The front ----

typedef struct name_list {
    const char *const *items;
    size_t count;
} name_list;

typedef struct server_desc {
    const char *host;
    uint32_t port;            // 0 takes a free one
    const char *key;          // may be NULL on loopback
    name_list hosts, origins; // allowed, beyond the server's own; "*" is any
    uint32_t queue;           // requests that may wait for a place
    uint32_t body_mib;
    uint32_t idle_seconds, drain_seconds, stall_seconds;
    bool log_requests;
    const char
        *chat_template;      // NULL is the model's own. Workers get it from the front, as a pipe can be read only once
    char **worker_arguments; // make this program run the worker; from argv[0] up to a NULL
    gnl_logger log;          // called from any thread
    // Called once, when the model is ready.
    void (*on_ready)(const char *url);
} server_desc;

// Whether only this machine can reach `host`. Fails when it names no address.
bool server_host_is_loopback(const char *host, bool *loopback, gnl_error *error);
// Serves until SIGTERM or SIGINT. Fails when it cannot listen, or the first worker cannot start.
bool server_run(const server_desc *desc, gnl_error *error);

// ---- The worker ----

typedef struct worker worker;

typedef struct worker_desc {
    const char *model_name;
    uint32_t context, parallel, cache_tokens; // 0 suits the device
    uint32_t speculate;
    gnl_pooling pooling;
    bool truncate, takes_ids; // for embeddings, as in embeddings_desc
    bool control;             // spellings in a "prompt" become control tokens
} worker_desc;

// Connects to the front. From then on, the process ends soon after the front does, whatever its main thread is at.
worker *worker_connect(gnl_error *error);
// Makes the cache, and starts to compile what replies need. The model's weights may still be on their way.
bool worker_prepare(worker *self, gnl_model *model, const worker_desc *desc, gnl_error *error);
// Answers requests until the front lets go, or the device fails.
bool worker_serve(worker *self, gnl_error *error);
// Tells the front why this worker cannot go on, and waits to be ended: a failed device may not even close.
_Noreturn void worker_give_up(worker *self, const gnl_error *cause);
void worker_disconnect(worker *self);
