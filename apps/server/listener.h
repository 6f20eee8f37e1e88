// The front's HTTP, on libmicrohttpd. Each connection has a thread, so a slow client holds up no other.
#pragma once

#include "server/guard.h"
#include "server/idle.h"
#include "server/relay.h"

typedef struct listener {
    const server_desc *desc;
    relay *relay;
    guard guard;
    idle_watch idle;
    struct MHD_Daemon *daemon;
    text url;
} listener;

// Set `desc` and `relay` first.
bool listener_open(listener *self, gnl_error *error);
// Closes every connection, and waits for its thread.
void listener_close(listener *self);
