// One model's worker process, joined to the relay. All of it runs in the front's loop, which it wakes at each change.
#pragma once

#include "server/relay.h"
#include "server/server.h"

// Set the members up to `model`; the rest starts at zero.
typedef struct supervisor {
    const server_desc *desc;
    relay *relay;
    uint32_t model;

    uint64_t held_from; // while its model is to make room: the first request that waits for a later worker
    uint64_t starts_at; // by uv_now: the end of the pause after a failure
    bool has_served, has_failed, lacked_memory;
    unsigned failed_starts; // in a row

    // The current worker, or the last.
    uv_process_t process;
    channel channel;
    unsigned open_handles; // of those two
    bool running, ready, lost, dismissed;
    unsigned silent_seconds;
    gnl_error cause; // of its end
} supervisor;

// It may hold memory until then.
static inline bool supervisor_is_present(const supervisor *self) {
    return self->open_handles > 0;
}

static inline bool supervisor_is_staying(const supervisor *self) {
    return self->running && !self->lost;
}

// While none is present.
void supervisor_start(supervisor *self, uv_loop_t *loop);
// Sends what waits in the relay.
void supervisor_forward(supervisor *self);
// Call it each second.
void supervisor_tick(supervisor *self);
// Lets the worker go, if there is one.
void supervisor_dismiss(supervisor *self);
