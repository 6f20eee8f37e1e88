// A worker for each model that is in use. It starts them as requests come, and lets them go when they have been idle
// for long or their memory is needed. All of it runs in the front's loop.
#pragma once

#include "server/supervisor.h"

typedef struct fleet {
    const server_desc *desc;
    relay *relay;
    void (*on_ready)(void *user); // at once with several models; a lone one is loaded first
    void (*on_ended)(void *user); // after fleet_stop, or with `failure` when a lone model's first worker did not start
    void *user;
    gnl_error failure;

    supervisor *workers; // for each model
    model_use *uses;
    uv_timer_t clock, pause;
    bool announced, stopping, ended;
} fleet;

// Set the members up to `user` first. When it fails there is nothing to stop.
bool fleet_start(fleet *self, uv_loop_t *loop);
// Call it whenever the relay wakes the loop. Sends what waits there.
void fleet_update(fleet *self);
// Lets every worker go, and starts no other.
void fleet_stop(fleet *self);
// Once the loop has ended.
void fleet_free(fleet *self);
