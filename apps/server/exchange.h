// One HTTP request, and the ways to answer it.
#pragma once

#include "server/listener.h"

#include <microhttpd.h>

enum { STATUS_HUNG_UP = 499 }; // as nginx logs it

struct exchange;

// What a path serves.
typedef struct route {
    const char *path; // also its name in metrics and the log; NULL when nothing is there
    enum MHD_Result (*answer)(struct exchange *request, const char *path); // the front's own,
    const endpoint *endpoint;                                              // or else a worker's
    const protocol *protocol;                                              // for the shape of errors
    bool takes_post;                                                       // or else GET
    bool is_public;                                                        // needs no key
} route;

typedef struct exchange {
    listener *server;
    struct MHD_Connection *connection;
    idle_timer *timer; // the connection's
    route route;
    const char *origin; // to be told that it may read the answer
    bool has_key;
    bool is_whole; // all of the request was read
    double started;
    uint64_t body_bytes;
    unsigned status;
    ticket ticket;
    delivery delivery;
    size_t sent; // of the delivery
} exchange;

// These answer the request, and return what the handler must.

// Releases the response, which may be NULL.
enum MHD_Result exchange_respond(exchange *self, unsigned status, const char *type, struct MHD_Response *response);
// Takes `body`.
enum MHD_Result exchange_respond_text(exchange *self, unsigned status, const char *type, text *body);
enum MHD_Result exchange_refuse(exchange *self, unsigned status, const api_error *error);
// Hands the ticket to the worker, and answers as that does.
enum MHD_Result exchange_forward(exchange *self);
