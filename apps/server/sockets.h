// Addresses, and what libmicrohttpd leaves undone on a connection.
#pragma once

#include "base/text.h"

#include <uv.h>

// The first address of a name or a number, IPv4 before IPv6.
bool address_find(const char *host, uint32_t port, struct sockaddr_storage *address, gnl_error *error);
// False when `host` is no IPv4 or IPv6 number. The latter may stand in brackets.
bool address_parse(span host, struct sockaddr_storage *address);
bool address_is_loopback(const struct sockaddr_storage *address);
// Where a client on this machine finds a server that listens there.
void address_append_url(text *url, const struct sockaddr_storage *address, unsigned port);

// Reads nothing, and never blocks.
bool socket_has_hung_up(uv_os_sock_t peer);
// Wakes the thread that uses it, which then finds it closed.
void socket_cut(uv_os_sock_t peer);
// Ends the output, then drops input for a while. Closing a socket that has unread input resets it, and a client that
// is still sending would lose the refusal.
void socket_linger(uv_os_sock_t peer);
