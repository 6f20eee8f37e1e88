#define _DEFAULT_SOURCE
#include "server/relay.h"

#include "base/array.h"
#include "base/numbers.h"
#include "platform/platform.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
    UNREAD_MIB = 16,  // of a stream, before its client counts as gone
    MOST_SENDINGS = 2 // in case it is the request itself that kills a worker before that can acknowledge it
};

bool relay_open(relay *self, uv_async_t *wake, const server_desc *desc) {
    *self = (relay){.desc = desc, .wake = wake};
    if (uv_mutex_init(&self->lock) != 0 || !recall_open(&self->kept, RECALL_MIB * MIB) ||
        !(self->stations = calloc(desc->model_count, sizeof *self->stations)))
        return false;
    self->stations->state = server_has_one_model(desc) ? ENGINE_LOADING : ENGINE_UNLOADED;
    for (uint32_t i = 0; i < desc->model_count; i++)
        self->stations[i].keep_alive_seconds = desc->keep_alive_seconds;
    return true;
}

void relay_close(relay *self) {
    uv_mutex_destroy(&self->lock);
    recall_close(&self->kept);
    for (uint32_t i = 0; i < self->desc->model_count; i++) {
        text_free(&self->stations[i].meta);
        text_free(&self->stations[i].cancels);
    }
    free(self->stations);
    free((void *)self->tickets);
}

// ---- Under the lock ----

static bool is_for(const ticket *request, uint32_t model) {
    return request->stage >= TICKET_WAITING && request->target.model == model;
}

static void give_up_place(relay *self, ticket *request) {
    if (request->stage >= TICKET_WAITING)
        self->stations[request->target.model].idle_since = platform_seconds();
    uv_async_send(self->wake); // its model may now make room
    size_t at = 0;
    while (self->tickets[at] != request)
        at++;
    memmove((void *)(self->tickets + at), (void *)(self->tickets + at + 1),
            (--self->ticket_count - at) * sizeof *self->tickets);
    request->stage = TICKET_ENDED;
}

static void end(relay *self, ticket *request, unsigned status, span body) {
    text_append(&request->output, body.data, body.length);
    request->status = status;
    give_up_place(self, request);
    uv_cond_signal(&request->changed);
}

static void cancel(relay *self, const ticket *request) {
    if (request->stage == TICKET_SENT || request->stage == TICKET_TAKEN)
        frame_append(&self->stations[request->target.model].cancels, (frame){.kind = FRAME_CANCEL, .id = request->id});
    uv_async_send(self->wake);
}

static void fail(relay *self, ticket *request, const api_error *error) {
    text body = {0};
    wire_append_error(&body, request->endpoint->protocol, error, 503, request->chunks);
    end(self, request, 503, span_of(text_string(&body)));
    text_free(&body);
}

static bool is_available(const relay *self, const station *place, api_error *error) {
    if (place->state != ENGINE_FAILING)
        return true;
    error->cause = place->trouble;
    return api_error_blame(error, NULL, self->draining ? "shutting_down" : "engine_unavailable");
}

static size_t count_places(const relay *self) {
    size_t places = 0;
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        places += self->stations[i].places;
    return MAX(places, 1);
}

// ---- For connections ----

static unsigned find_place(relay *self, ticket *request, api_error *error) {
    if (self->draining) {
        error_set(&error->cause, GNL_ERROR_CANCELLED, "the server is shutting down; try again later");
        api_error_blame(error, NULL, "shutting_down");
        return 503;
    }
    if (self->ticket_count >= count_places(self) + self->desc->queue) {
        error_set(&error->cause, GNL_ERROR_LIMIT,
                  "the server is busy, and its queue of %u is full; try again later, or raise --queue",
                  self->desc->queue);
        api_error_blame(error, NULL, "queue_full");
        return 429;
    }
    if (!ARRAY_RESERVE(self->tickets, self->ticket_capacity, self->ticket_count + 1) ||
        uv_cond_init(&request->changed) != 0) {
        (void)FAIL_MEMORY(&error->cause);
        return 503;
    }
    self->tickets[self->ticket_count++] = request;
    self->open_tickets++;
    request->id = ++self->last_id;
    request->stage = TICKET_RECEIVING;
    return 0;
}

unsigned relay_admit(relay *self, ticket *request, const endpoint *wanted, api_error *error) {
    request->endpoint = wanted;
    uv_mutex_lock(&self->lock);
    unsigned refusal = find_place(self, request, error);
    uv_mutex_unlock(&self->lock);
    return refusal;
}

void relay_submit(relay *self, ticket *request) {
    uv_mutex_lock(&self->lock);
    station *place = &self->stations[request->target.model];
    api_error error = {0};
    if (request->stage == TICKET_RECEIVING && !is_available(self, place, &error))
        fail(self, request, &error);
    if (request->stage == TICKET_RECEIVING) {
        request->stage = TICKET_WAITING;
        place->keep_alive_seconds = request->target.keep_alive_seconds;
    }
    uv_mutex_unlock(&self->lock);
    uv_async_send(self->wake);
}

void relay_await(relay *self, ticket *request, double seconds, delivery *next) {
    text spare = next->bytes;
    text_truncate(&spare, 0);
    uv_mutex_lock(&self->lock);
    if (request->stage != TICKET_ENDED && request->output.length == 0)
        (void)uv_cond_timedwait(&request->changed, &self->lock, (uint64_t)(seconds * 1e9));
    *next = (delivery){request->output, request->chunks > 0, request->stage == TICKET_ENDED, request->status};
    request->output = spare;
    uv_mutex_unlock(&self->lock);
}

void relay_release(relay *self, ticket *request) {
    uv_mutex_lock(&self->lock);
    bool was_admitted = request->stage != TICKET_NONE;
    if (was_admitted && (request->stage != TICKET_ENDED || self->draining))
        cancel(self, request);
    if (was_admitted && request->stage != TICKET_ENDED)
        give_up_place(self, request);
    self->open_tickets -= was_admitted;
    uv_mutex_unlock(&self->lock);
    if (was_admitted)
        uv_cond_destroy(&request->changed);
    text_free(&request->body);
    text_free(&request->output);
    text_free(&request->ignored);
    *request = (ticket){0};
}

void relay_count_request(relay *self, const char *route, unsigned status) {
    uv_mutex_lock(&self->lock);
    metrics_count_request(&self->metrics, route, status);
    uv_mutex_unlock(&self->lock);
}

void relay_log_ignored(relay *self, const ticket *request, const gnl_logger *log) {
    uv_mutex_lock(&self->lock);
    ignored_log_names(&self->ignored, text_string(&request->ignored), log);
    uv_mutex_unlock(&self->lock);
}

void relay_write_metrics(relay *self, text *out) {
    uv_mutex_lock(&self->lock);
    unsigned ready = 0;
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        ready += self->stations[i].state == ENGINE_READY;
    metrics_write(&self->metrics, ready, self->ticket_count, out);
    uv_mutex_unlock(&self->lock);
}

// One of several models that fails does not make the server unwell.
bool relay_write_health(relay *self, bool with_cause, text *out) {
    static const char *const names[] = {
        [ENGINE_UNLOADED] = "ok",           [ENGINE_LOADING] = "loading", [ENGINE_READY] = "ok",
        [ENGINE_RESTARTING] = "restarting", [ENGINE_FAILING] = "failing",
    };
    uv_mutex_lock(&self->lock);
    engine_state state = server_has_one_model(self->desc) ? self->stations->state : ENGINE_READY;
    bool is_well = (state == ENGINE_READY || state == ENGINE_UNLOADED) && !self->draining;
    json_t *health = json_pack("{ss ss*}", "status", self->draining ? "draining" : names[state], "cause",
                               with_cause && state == ENGINE_FAILING ? self->stations->trouble.message : NULL);
    uv_mutex_unlock(&self->lock);
    json_append(out, health);
    json_decref(health);
    return is_well;
}

static model_use use_of(const relay *self, uint32_t model) {
    const station *place = &self->stations[model];
    model_use use = {.last_sent = place->last_sent, .expires = place->idle_since + place->keep_alive_seconds};
    for (size_t i = 0; i < self->ticket_count; i++) {
        const ticket *request = self->tickets[i];
        if (is_for(request, model) && request->stage > TICKET_WAITING)
            use.running++;
        else if (is_for(request, model) && !use.first_waiting)
            use.first_waiting = request->id;
    }
    return use;
}

json_t *relay_listing(relay *self, uint32_t model) {
    uv_mutex_lock(&self->lock);
    const station *place = &self->stations[model];
    json_t *listing = place->state == ENGINE_LOADING ? NULL : json_loads(self->desc->models[model].listing, 0, NULL);
    json_t *meta = json_object_get(listing, "meta");
    json_object_update_new(meta, json_loads(text_string(&place->meta), 0, NULL));
    json_object_set_new(meta, "loaded", json_boolean(place->state == ENGINE_READY));
    model_use use = use_of(self, model);
    double left = use.running || use.first_waiting ? place->keep_alive_seconds : use.expires - platform_seconds();
    if (place->state == ENGINE_READY && left < INT32_MAX)
        json_object_set_new(meta, "expires", json_integer((json_int_t)time(NULL) + (json_int_t)ceil(left)));
    uv_mutex_unlock(&self->lock);
    return listing;
}

// ---- For the front's loop ----

void relay_read_uses(relay *self, model_use *uses) {
    uv_mutex_lock(&self->lock);
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        uses[i] = use_of(self, i);
    uv_mutex_unlock(&self->lock);
}

void relay_take_outgoing(relay *self, uint32_t model, uint64_t held_from, text *frames) {
    uv_mutex_lock(&self->lock);
    station *place = &self->stations[model];
    *frames = place->cancels;
    place->cancels = (text){0};
    uint64_t end = held_from ? MAX(held_from, place->awaited_by + 1) : UINT64_MAX;
    for (size_t i = 0; place->state == ENGINE_READY && i < self->ticket_count; i++) {
        ticket *request = self->tickets[i];
        if (request->stage != TICKET_WAITING || !is_for(request, model) || request->id >= end)
            continue;
        request->stage = TICKET_SENT;
        request->sendings++;
        place->last_sent = MAX(place->last_sent, request->id);
        span body = {request->body.data, request->body.length};
        frame_append(frames, (frame){FRAME_REQUEST, endpoint_number(request->endpoint), request->id, body});
    }
    uv_mutex_unlock(&self->lock);
}

static void add_events(relay *self, ticket *request, const frame *events) {
    if (request->output.length > UNREAD_MIB * MIB) {
        api_error error = {.code = "slow_client"};
        error_set(&error.cause, GNL_ERROR_LIMIT, "%d MiB of this stream went unread; read it as it comes", UNREAD_MIB);
        cancel(self, request);
        fail(self, request, &error);
        return;
    }
    request->chunks += events->code;
    text_append(&request->output, events->payload.data, events->payload.length);
    uv_cond_signal(&request->changed);
}

static void receive_for_ticket(relay *self, const frame *next) {
    size_t at = 0;
    while (at < self->ticket_count && self->tickets[at]->id != next->id)
        at++;
    if (at == self->ticket_count)
        return; // its client has left
    ticket *request = self->tickets[at];
    if (next->kind == FRAME_TAKEN) {
        request->stage = TICKET_TAKEN;
        text_free(&request->body);
    } else if (next->kind == FRAME_IGNORED) {
        text_append(&request->ignored, next->payload.data, next->payload.length);
    } else if (next->kind == FRAME_EVENTS) {
        add_events(self, request, next);
    } else {
        end(self, request, next->code, next->payload);
    }
}

void relay_receive(relay *self, uint32_t model, const frame *next) {
    station *place = &self->stations[model];
    gnl_usage usage;
    gnl_engine_info load;
    uv_mutex_lock(&self->lock);
    if (next->kind == FRAME_USAGE) {
        metrics_count_usage(&self->metrics, memcpy(&usage, next->payload.data, sizeof usage));
    } else if (next->kind == FRAME_KEEP) {
        recall_keep(&self->kept, next->payload);
    } else if (next->kind == FRAME_LOAD) {
        metrics_set_load(&self->metrics, &place->load, memcpy(&load, next->payload.data, sizeof load));
    } else if (next->kind == FRAME_READY) {
        place->state = ENGINE_READY;
        place->places = next->code;
        place->awaited_by = self->last_id;
        place->idle_since = platform_seconds();
        text_truncate(&place->meta, 0);
        text_append(&place->meta, next->payload.data, next->payload.length);
        self->metrics.loads++;
        uv_async_send(self->wake);
    } else {
        receive_for_ticket(self, next);
    }
    uv_mutex_unlock(&self->lock);
}

void relay_lose_worker(relay *self, uint32_t model, const gnl_error *cause) {
    api_error error = {.code = "engine_restarted"};
    error_set(&error.cause, GNL_ERROR_DEVICE, "the engine failed and is starting again, so repeat the request: %s",
              cause->message);
    uv_mutex_lock(&self->lock);
    station *place = &self->stations[model];
    if (place->state == ENGINE_READY)
        place->state = ENGINE_RESTARTING;
    metrics_set_load(&self->metrics, &place->load, &(gnl_engine_info){0});
    for (size_t i = self->ticket_count; i-- > 0;) {
        ticket *request = self->tickets[i];
        if (!is_for(request, model))
            continue;
        if (request->stage == TICKET_SENT && request->sendings < MOST_SENDINGS)
            request->stage = TICKET_WAITING;
        else if (request->stage >= TICKET_SENT)
            fail(self, request, &error);
    }
    uv_mutex_unlock(&self->lock);
}

void relay_set_unloaded(relay *self, uint32_t model) {
    uv_mutex_lock(&self->lock);
    self->stations[model].state = ENGINE_UNLOADED;
    self->stations[model].places = 0;
    uv_mutex_unlock(&self->lock);
}

void relay_count_restart(relay *self) {
    uv_mutex_lock(&self->lock);
    self->metrics.restarts++;
    uv_mutex_unlock(&self->lock);
}

void relay_give_up(relay *self, uint32_t model, const gnl_error *cause) {
    api_error error = {0};
    uv_mutex_lock(&self->lock);
    station *place = &self->stations[model];
    place->state = ENGINE_FAILING;
    place->trouble = *cause;
    is_available(self, place, &error);
    for (size_t i = self->ticket_count; i-- > 0;)
        if (is_for(self->tickets[i], model))
            fail(self, self->tickets[i], &error);
    uv_mutex_unlock(&self->lock);
}

// A request whose body is still on its way fails when it is submitted.
void relay_cut_off(relay *self, const gnl_error *cause) {
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        relay_give_up(self, i, cause);
}

bool relay_drain(relay *self) {
    uv_mutex_lock(&self->lock);
    self->draining = true;
    bool drained = self->open_tickets == 0;
    uv_mutex_unlock(&self->lock);
    return drained;
}
