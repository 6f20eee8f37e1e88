// Who may call, and with what. Headers that a request lacks are NULL.
#pragma once

#include "base/api_error.h"
#include "base/text.h"
#include "server/server.h"

typedef struct guard {
    const server_desc *desc;
    bool loopback;
    char machine[256]; // its host name
    unsigned char key_hash[32];
} guard;

void guard_init(guard *self, const server_desc *desc, bool loopback);
// A page can point a name of its own at this machine, and then counts as the server's own origin.
bool guard_allows_host(const guard *self, const char *host, api_error *error);
bool guard_allows_origin(const guard *self, const char *origin, const char *host, api_error *error);
// Either header may hold it.
bool guard_accepts_key(const guard *self, const char *authorization, const char *api_key, api_error *error);
// Refuses JSON whose shape alone would cost much to parse.
bool guard_accepts_body(span body, api_error *error);
