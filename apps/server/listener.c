#define _DEFAULT_SOURCE
#include "server/listener.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "platform/platform.h"
#include "server/listings.h"
#include "server/routes.h"
#include "server/sockets.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SPARE_CONNECTIONS = 512,      // beyond the queue: for those that run, and those that clients keep open
    CONNECTION_BYTES = 64 * 1024, // bounds a request's headers
    THREAD_STACK_BYTES = 256 * 1024,
};

static const char *header(const exchange *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static uint64_t body_limit(const exchange *request) {
    return request->server->desc->body_mib * MIB;
}

static unsigned refuse_size(const exchange *request, api_error *error) {
    error_set(&error->cause, GNL_ERROR_LIMIT, "the body is larger than %u MiB; send less, or raise --max-body",
              request->server->desc->body_mib);
    api_error_blame(error, NULL, "request_too_large");
    return MHD_HTTP_CONTENT_TOO_LARGE;
}

static unsigned admit_post(exchange *request, api_error *error) {
    const char *length = header(request, "Content-Length"), *encoding = header(request, "Content-Encoding");
    if (length && strtoull(length, NULL, 10) > body_limit(request))
        return refuse_size(request, error);
    if (encoding && !name_matches(encoding, "identity")) {
        error_set(&error->cause, GNL_ERROR_UNSUPPORTED, "compressed bodies are not supported; send plain JSON");
        return MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
    }
    const endpoint *wanted = request->route.endpoint;
    return wanted ? relay_admit(request->server->relay, &request->ticket, wanted, error) : 0;
}

// Decides from the headers alone, so that a refused body is never stored. Returns 0, or the refusal's status.
static unsigned admit(exchange *request, const char *method, api_error *error) {
    const guard *gate = &request->server->guard;
    const char *host = header(request, "Host"), *origin = header(request, "Origin");
    if (!guard_allows_host(gate, host, error) || !guard_allows_origin(gate, origin, host, error))
        return MHD_HTTP_FORBIDDEN;
    request->origin = origin;
    if (strcmp(method, "OPTIONS") == 0)
        return 0; // a browser asks without the key
    const route *found = &request->route;
    request->has_key = guard_accepts_key(gate, header(request, "Authorization"), header(request, "X-Api-Key"), error);
    if (!request->has_key && !found->is_public)
        return MHD_HTTP_UNAUTHORIZED;
    *error = (api_error){0};
    if (!found->path) {
        error_set(&error->cause, GNL_ERROR_ARGUMENT,
                  "nothing is served at this path; the API has /v1/models, /v1/chat/completions, /v1/responses, "
                  "/v1/embeddings, /v1/messages and /api/chat among others, and none that changes models");
        api_error_blame(error, NULL, "unknown_url");
        return MHD_HTTP_NOT_FOUND;
    }
    if (found->takes_post ? strcmp(method, "POST") != 0 : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        error_set(&error->cause, GNL_ERROR_ARGUMENT, "%s takes %s", found->path, found->takes_post ? "POST" : "GET");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    return found->takes_post ? admit_post(request, error) : 0;
}

static enum MHD_Result answer_preflight(exchange *request) {
    struct MHD_Response *response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    const char *asked = header(request, "Access-Control-Request-Headers");
    if (response) {
        MHD_add_response_header(response, "Access-Control-Allow-Methods", "GET, POST");
        MHD_add_response_header(response, "Access-Control-Allow-Headers", asked ? asked : "Authorization");
        MHD_add_response_header(response, "Access-Control-Max-Age", "600");
    }
    return exchange_respond(request, MHD_HTTP_NO_CONTENT, NULL, response);
}

// A body of no stated length can be refused only at its end. One that goes on and on is cut off.
static enum MHD_Result receive(exchange *request, span part) {
    request->body_bytes += part.length;
    if (request->body_bytes > body_limit(request))
        text_free(&request->ticket.body);
    else if (request->ticket.id || (request->route.answer && request->route.takes_post && request->has_key))
        text_append(&request->ticket.body, part.data, part.length);
    return request->body_bytes > 4 * body_limit(request) || request->ticket.body.failed ? MHD_NO : MHD_YES;
}

static enum MHD_Result answer(exchange *request, const char *path, const char *method) {
    request->is_whole = true;
    api_error error = {0};
    if (request->body_bytes > body_limit(request))
        return exchange_refuse(request, refuse_size(request, &error), &error);
    if (strcmp(method, "OPTIONS") == 0)
        return answer_preflight(request);
    bool is_form = request->route.endpoint && request->route.endpoint->codec->form_reply_type;
    if (!is_form && !guard_accepts_body((span){request->ticket.body.data, request->ticket.body.length}, &error))
        return exchange_refuse(request, MHD_HTTP_BAD_REQUEST, &error);
    return request->route.answer ? request->route.answer(request, path) : listings_answer_or_forward(request);
}

// Called with the headers, with each part of the body, and once more at its end.
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *part, size_t *part_length, void **state) {
    (void)version;
    idle_timer *timer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!timer)
        return MHD_NO;
    timer->seconds = 0;
    exchange *request = *state;
    if (request && *part_length) {
        span received = {part, *part_length};
        *part_length = 0;
        return receive(request, received);
    }
    if (request)
        return answer(request, path, method);
    request = *state = malloc(sizeof *request);
    if (!request)
        return MHD_NO;
    *request = (exchange){
        server, connection, timer, route_find(path), .started = platform_seconds(), .status = STATUS_HUNG_UP};
    api_error error = {0};
    unsigned refusal = admit(request, method, &error);
    return refusal ? exchange_refuse(request, refusal, &error) : MHD_YES;
}

static void on_request_end(void *server, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode how) {
    (void)connection, (void)how;
    const listener *self = server;
    exchange *request = *state;
    if (!request)
        return;
    const char *name = request->route.path ? request->route.path : "other";
    relay_count_request(self->relay, name, request->status);
    if (self->desc->log_requests)
        log_write(&self->desc->log, GNL_LOG_INFO, "%s %u %.3f s", name, request->status,
                  platform_seconds() - request->started);
    relay_release(self->relay, &request->ticket);
    if (!request->is_whole && request->status != STATUS_HUNG_UP)
        socket_linger(request->timer->socket);
    text_free(&request->delivery.bytes);
    free(request);
    *state = NULL;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **timer,
                          enum MHD_ConnectionNotificationCode event) {
    listener *self = server;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *timer = idle_watch_add(&self->idle,
                                MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*timer)
        idle_watch_remove(&self->idle, *timer);
}

bool listener_open(listener *self, gnl_error *error) {
    const server_desc *desc = self->desc;
    struct sockaddr_storage address;
    if (!address_find(desc->host, desc->port, &address, error))
        return false;
    if (!desc->key && !address_is_loopback(&address))
        return FAIL(error, GNL_ERROR_ARGUMENT, "other machines can reach %s, so it needs a key", desc->host);
    if (uv_mutex_init(&self->idle.lock) != 0)
        return FAIL_MEMORY(error);
    guard_init(&self->guard, desc, address_is_loopback(&address));
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (address.ss_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_SOCK_ADDR, 0, &address},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)desc->queue + SPARE_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    self->daemon = MHD_start_daemon(flags, (uint16_t)desc->port, NULL, NULL, on_request, self, MHD_OPTION_ARRAY,
                                    options, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, self,
                                    MHD_OPTION_NOTIFY_CONNECTION, on_connection, self, MHD_OPTION_END);
    if (!self->daemon)
        return FAIL(error, GNL_ERROR_IO, "cannot listen on %s, port %u: %s; choose another --port or --host",
                    desc->host, desc->port, strerror(errno));
    address_append_url(&self->url, &address, MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    return true;
}

void listener_close(listener *self) {
    if (!self->daemon)
        return;
    MHD_stop_daemon(self->daemon);
    uv_mutex_destroy(&self->idle.lock);
    self->daemon = NULL;
    text_free(&self->url);
}
