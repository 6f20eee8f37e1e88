// Closes connections whose clients have gone silent. libmicrohttpd's own timeout would count the wait for the engine
// too, and cannot be paused where each connection has a thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

typedef struct idle_timer {
    uv_os_sock_t socket;
    atomic_uint seconds; // the connection's thread sets it to 0 when the client has done something
    atomic_bool paused;  // while it is the server's turn
    struct idle_timer *next;
} idle_timer;

// Initialize the lock; the rest starts at zero.
typedef struct idle_watch {
    uv_mutex_t lock;
    idle_timer *timers;
} idle_watch;

// When memory runs out, cuts the socket and returns NULL.
idle_timer *idle_watch_add(idle_watch *self, uv_os_sock_t socket);
// Before its socket is closed. Frees the timer.
void idle_watch_remove(idle_watch *self, idle_timer *timer);
// Call it each second.
void idle_watch_tick(idle_watch *self, unsigned limit_seconds);
