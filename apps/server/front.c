// The front's life: it listens, supervises, and drains when it is told to end.
#define _DEFAULT_SOURCE
#include "base/numbers.h"
#include "server/fleet.h"
#include "server/listener.h"
#include "server/sockets.h"

#include <signal.h>
#include <stdlib.h>

enum { FAREWELL_MILLISECONDS = 1000 }; // for errors to reach their clients

static const int ending_signals[] = {SIGINT, SIGTERM};

typedef enum front_phase { SERVING, DRAINING, CUTTING_OFF, WORKERS_GONE, CLOSED } front_phase;

typedef struct front {
    const server_desc *desc;
    front_phase phase;
    uv_loop_t loop;
    uv_async_t wake;
    uv_timer_t deadline, clock;
    uv_signal_t signals[COUNT_OF(ending_signals)];
    relay relay;
    listener http;
    fleet workers;
} front;

// Connections wake the loop as they end, so they go first.
static void close_all(front *self) {
    self->phase = CLOSED;
    listener_close(&self->http);
    uv_close((uv_handle_t *)&self->wake, NULL);
    uv_close((uv_handle_t *)&self->deadline, NULL);
    uv_close((uv_handle_t *)&self->clock, NULL);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL);
}

static void cut_off(front *self, const gnl_error *cause) {
    self->phase = CUTTING_OFF;
    relay_cut_off(&self->relay, cause);
    fleet_stop(&self->workers);
}

static void end_drain(front *self) {
    if (self->phase == DRAINING)
        cut_off(self, &(gnl_error){GNL_ERROR_CANCELLED, "the server has shut down; try again later"});
}

static void on_deadline(uv_timer_t *deadline) {
    front *self = deadline->loop->data;
    if (self->phase == WORKERS_GONE)
        close_all(self);
    else
        end_drain(self);
}

static void on_second(uv_timer_t *clock) {
    front *self = clock->loop->data;
    idle_watch_tick(&self->http.idle, self->desc->idle_seconds);
}

static void on_wake(uv_async_t *wake) {
    front *self = wake->loop->data;
    fleet_update(&self->workers);
    if (self->phase == SERVING || !relay_drain(&self->relay))
        return;
    if (self->phase == WORKERS_GONE)
        close_all(self);
    else
        end_drain(self);
}

static void on_signal(uv_signal_t *watcher, int number) {
    (void)number;
    front *self = watcher->loop->data;
    if (self->phase != SERVING) {
        end_drain(self);
        return;
    }
    self->phase = DRAINING;
    if (!relay_drain(&self->relay))
        log_write(&self->desc->log, GNL_LOG_INFO, "finishing the open requests, for %u s at most; signal again to stop",
                  self->desc->drain_seconds);
    uv_timer_start(&self->deadline, on_deadline, self->desc->drain_seconds * UINT64_C(1000), 0);
    uv_async_send(&self->wake);
}

static void on_ready(void *user) {
    front *self = user;
    json_t *lone = server_has_one_model(self->desc) ? relay_listing(&self->relay, 0) : NULL;
    json_int_t context = json_integer_value(json_object_get(json_object_get(lone, "meta"), "n_ctx"));
    json_decref(lone);
    self->desc->on_ready(text_string(&self->http.url), (uint32_t)context);
}

static void on_workers_gone(void *user) {
    front *self = user;
    if (self->workers.failure.status != GNL_OK)
        relay_cut_off(&self->relay, &self->workers.failure);
    self->phase = WORKERS_GONE;
    uv_timer_start(&self->deadline, on_deadline, FAREWELL_MILLISECONDS, 0);
    uv_async_send(&self->wake);
}

bool server_host_is_loopback(const char *host, bool *loopback, gnl_error *error) {
    struct sockaddr_storage address;
    bool found = address_find(host, 0, &address, error);
    *loopback = found && address_is_loopback(&address);
    return found;
}

static bool serve(front *self, gnl_error *error) {
    self->loop.data = self;
    uv_timer_init(&self->loop, &self->deadline);
    uv_timer_init(&self->loop, &self->clock);
    uv_timer_start(&self->clock, on_second, 1000, 1000);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        uv_signal_init(&self->loop, &self->signals[i]);
        uv_signal_start(&self->signals[i], on_signal, ending_signals[i]);
    }
    self->http = (listener){.desc = self->desc, .relay = &self->relay};
    fleet *keeper = &self->workers;
    *keeper = (fleet){self->desc, &self->relay, on_ready, on_workers_gone, .user = self};
    if (!listener_open(&self->http, &keeper->failure) || !fleet_start(keeper, &self->loop))
        close_all(self);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
    relay_close(&self->relay);
    fleet_free(keeper);
    return keeper->failure.status == GNL_OK || FAIL(error, keeper->failure.status, "%s", keeper->failure.message);
}

bool server_run(const server_desc *desc, gnl_error *error) {
    json_object_seed(0); // before there are threads
    front *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(error);
    self->desc = desc;
    bool opened = uv_loop_init(&self->loop) == 0 && uv_async_init(&self->loop, &self->wake, on_wake) == 0 &&
                  relay_open(&self->relay, &self->wake, desc);
    bool served = opened ? serve(self, error)
                         : FAIL(error, GNL_ERROR_IO, "cannot start the server; raise the limit on open files");
    free(self);
    return served;
}
