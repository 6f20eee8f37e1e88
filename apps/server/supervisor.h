// Keeps a worker process alive, and joins it to the relay. All of it runs in the front's loop.
#pragma once

#include "server/relay.h"
#include "server/server.h"

typedef struct supervisor {
    const server_desc *desc;
    relay *relay;
    void (*on_first_ready)(void *user);
    void (*on_ended)(void *user); // after supervisor_stop, or with `failure` when the first worker did not start
    void *user;
    gnl_error failure;

    char program[4096];
    uv_timer_t clock, pause;
    bool has_served, stopping;
    unsigned failed_starts; // in a row

    // The current worker.
    uv_process_t process;
    channel channel;
    unsigned open_handles; // of those two
    bool running, ready, lost;
    unsigned silent_seconds;
    gnl_error cause; // of its end
} supervisor;

// Set the members up to `user` first.
void supervisor_start(supervisor *self, uv_loop_t *loop);
// Sends what waits in the relay.
void supervisor_forward(supervisor *self);
// Lets the worker go, and starts no other.
void supervisor_stop(supervisor *self);
