#define _DEFAULT_SOURCE
#include "server/exchange.h"

#include "base/numbers.h"
#include "server/sockets.h"

enum { REPLY_BLOCK = 16384 };

static const double hang_up_check_seconds = 0.02;

static const char ignored_header[] = "X-Gunnel-Ignored";

static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                             "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

enum MHD_Result exchange_respond(exchange *self, unsigned status, const char *type, struct MHD_Response *response) {
    if (!response)
        return MHD_NO;
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", policy},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Access-Control-Allow-Origin", self->origin},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Retry-After", status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE ? "1" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    self->status = status;
    enum MHD_Result queued = MHD_queue_response(self->connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result exchange_respond_text(exchange *self, unsigned status, const char *type, text *body) {
    struct MHD_Response *response =
        body->failed ? NULL : MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_COPY);
    text_free(body);
    return exchange_respond(self, status, type, response);
}

enum MHD_Result exchange_refuse(exchange *self, unsigned status, const api_error *error) {
    relay_release(self->server->relay, &self->ticket);
    text body = {0};
    wire_append_error(&body, self->route.protocol, error, status, 0);
    return exchange_respond_text(self, status, "application/json", &body);
}

// libmicrohttpd does not watch a socket while its handler runs.
static bool await_delivery(exchange *self) {
    self->timer->paused = true;
    self->sent = 0;
    do {
        relay_await(self->server->relay, &self->ticket, hang_up_check_seconds, &self->delivery);
    } while (!self->delivery.bytes.length && !self->delivery.ended && !socket_has_hung_up(self->timer->socket));
    self->timer->seconds = 0;
    self->timer->paused = false;
    return (self->delivery.bytes.length || self->delivery.ended) && !self->delivery.bytes.failed;
}

// Called when the client has taken the last block.
static ssize_t read_reply(void *user, uint64_t position, char *block, size_t room) {
    (void)position;
    exchange *self = user;
    const delivery *latest = &self->delivery;
    self->timer->seconds = 0;
    if (self->sent == latest->bytes.length && !latest->ended && !await_delivery(self))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (self->sent == latest->bytes.length) {
        self->status = latest->status;
        return MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t length = MIN(room, latest->bytes.length - self->sent);
    memcpy(block, latest->bytes.data + self->sent, length);
    self->sent += length;
    if (self->sent == latest->bytes.length && latest->ended)
        self->status = latest->status;
    return (ssize_t)length;
}

// The status waits for the worker's first word, since that may be a refusal.
enum MHD_Result exchange_forward(exchange *self) {
    api_error error = {0};
    span body = {self->ticket.body.data, self->ticket.body.length};
    unsigned refusal = target_read(self->server->desc, self->route.endpoint, body, &self->ticket.target, &error);
    if (refusal)
        return exchange_refuse(self, refusal, &error);
    const codec *format = self->route.endpoint->codec;
    const char *type = format->form_reply_type ? format->form_reply_type(body) : "application/json";
    if (format->recalls)
        recall_attach(&self->server->relay->kept, &self->ticket.body);
    if (self->ticket.body.failed)
        return MHD_NO;
    relay_submit(self->server->relay, &self->ticket);
    if (!await_delivery(self))
        return MHD_NO;
    const delivery *first = &self->delivery;
    uint64_t length = first->streams ? MHD_SIZE_UNKNOWN : first->bytes.length;
    struct MHD_Response *reply = MHD_create_response_from_callback(length, REPLY_BLOCK, read_reply, self, NULL);
    if (reply && first->streams)
        MHD_add_response_header(reply, "X-Accel-Buffering", "no"); // or nginx holds tokens back
    if (reply && self->ticket.ignored.length) {
        MHD_add_response_header(reply, ignored_header, self->ticket.ignored.data);
        MHD_add_response_header(reply, "Access-Control-Expose-Headers", ignored_header);
        relay_log_ignored(self->server->relay, &self->ticket, &self->server->desc->log);
    }
    type = first->status == MHD_HTTP_OK ? type : "application/json";
    enum MHD_Result queued = first->streams
                                 ? exchange_respond(self, MHD_HTTP_OK, wire_stream_type(self->route.protocol), reply)
                                 : exchange_respond(self, first->status, type, reply);
    self->status = STATUS_HUNG_UP; // until the last block is on its way
    return queued;
}
