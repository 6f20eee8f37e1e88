#define _DEFAULT_SOURCE
#include "server/fleet.h"

#include "base/numbers.h"
#include "platform/platform.h"

#include <stdlib.h>

enum { MOST_LOADED = 8 }; // each worker also takes some hundred MiB of the host's memory

static bool is_idle(const model_use *use) {
    return !use->running && !use->first_waiting;
}

// ---- Making room ----

typedef struct occupancy {
    uint64_t bytes;
    unsigned workers;
} occupancy;

// False, and nothing is added, when it does not fit.
static bool occupy(const fleet *self, occupancy *taken, uint64_t bytes) {
    bool fits = !taken->workers || (taken->bytes + bytes <= self->desc->memory_bytes && taken->workers < MOST_LOADED);
    if (fits)
        *taken = (occupancy){taken->bytes + bytes, taken->workers + 1};
    return fits;
}

// Other programs may have taken memory since the shares were settled. So after a lack of it, a model gets all.
static uint64_t bytes_to_start(const fleet *self, const supervisor *keeper) {
    return keeper->lacked_memory ? self->desc->memory_bytes : self->desc->models[keeper->model].bytes;
}

static bool has_room_for(const fleet *self, const supervisor *newcomer) {
    occupancy taken = {0};
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        if (supervisor_is_present(&self->workers[i]))
            taken = (occupancy){taken.bytes + bytes_to_start(self, &self->workers[i]), taken.workers + 1};
    return occupy(self, &taken, bytes_to_start(self, newcomer));
}

// A model that is held back is sent nothing, so its place in this order only falls.
static bool deserves_more(const model_use *use, const model_use *other) {
    return is_idle(use) != is_idle(other) ? is_idle(other) : use->last_sent > other->last_sent;
}

// The models that are in use, and then the latest used, stay if they fit beside the newcomer. The others are held back:
// they finish the requests that came before its own, so that no model waits for ever behind busy ones.
static void choose_who_leaves(fleet *self, const supervisor *newcomer) {
    supervisor *present[MOST_LOADED];
    size_t count = 0;
    for (uint32_t i = 0; i < self->desc->model_count && count < MOST_LOADED; i++) {
        if (!supervisor_is_staying(&self->workers[i]))
            continue;
        size_t at = count++;
        for (; at && deserves_more(&self->uses[i], &self->uses[present[at - 1]->model]); at--)
            present[at] = present[at - 1];
        present[at] = &self->workers[i];
    }
    occupancy taken = {bytes_to_start(self, newcomer), 1};
    for (size_t i = 0; i < count; i++)
        if (!occupy(self, &taken, bytes_to_start(self, present[i])))
            present[i]->held_from = self->uses[newcomer->model].first_waiting;
}

static void on_pause_end(uv_timer_t *pause) {
    fleet_update(pause->data);
}

// Of the models that are wanted and have no worker, the one whose request has waited longest. A lone model is wanted
// unless it was unloaded for being idle.
static supervisor *next_to_start(fleet *self) {
    supervisor *next = NULL;
    uint64_t now = uv_now(self->clock.loop), soonest = UINT64_MAX;
    for (uint32_t i = 0; i < self->desc->model_count; i++) {
        supervisor *keeper = &self->workers[i];
        uint64_t waiting = self->uses[i].first_waiting;
        if (supervisor_is_present(keeper))
            continue;
        if (now < keeper->starts_at)
            soonest = MIN(soonest, keeper->starts_at);
        else if (!waiting && (!server_has_one_model(self->desc) || keeper->dismissed))
            relay_set_unloaded(self->relay, i); // if it was failing, the next request may try again
        else if (!next || waiting < self->uses[next->model].first_waiting)
            next = keeper;
    }
    if (soonest != UINT64_MAX)
        uv_timer_start(&self->pause, on_pause_end, soonest - now, 0);
    return next;
}

// ---- Updating ----

static void dismiss_if_due(fleet *self, supervisor *keeper) {
    const model_use *use = &self->uses[keeper->model];
    bool expired = is_idle(use) && platform_seconds() >= use->expires;
    if (!keeper->ready || !supervisor_is_staying(keeper) || use->running || !(expired || keeper->held_from))
        return;
    log_write(&self->desc->log, GNL_LOG_INFO, "unloading %s, %s", self->desc->models[keeper->model].name,
              expired ? "which is idle" : "to make room");
    supervisor_dismiss(keeper);
    relay_set_unloaded(self->relay, keeper->model);
}

static void end_if_all_gone(fleet *self) {
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        if (supervisor_is_present(&self->workers[i]))
            return;
    self->ended = true;
    uv_close((uv_handle_t *)&self->clock, NULL);
    uv_close((uv_handle_t *)&self->pause, NULL);
    self->on_ended(self->user);
}

static void follow_first_start(fleet *self) {
    const supervisor *first = self->workers;
    if (!server_has_one_model(self->desc) || first->has_served) {
        self->announced = true;
        self->on_ready(self->user);
    } else if (first->failed_starts) {
        self->failure = first->cause;
        self->stopping = true;
    }
}

void fleet_update(fleet *self) {
    if (!self->announced && !self->stopping)
        follow_first_start(self);
    if (self->stopping) {
        if (!self->ended)
            end_if_all_gone(self);
        return;
    }
    uint32_t count = self->desc->model_count;
    for (uint32_t i = 0; i < count; i++)
        self->workers[i].held_from = 0;
    relay_read_uses(self->relay, self->uses);
    supervisor *next = next_to_start(self);
    if (next && has_room_for(self, next)) {
        supervisor_start(next, self->clock.loop);
        uv_async_send(self->relay->wake); // for the one after it
    } else if (next) {
        choose_who_leaves(self, next);
    }
    for (uint32_t i = 0; i < count; i++)
        supervisor_forward(&self->workers[i]);
    relay_read_uses(self->relay, self->uses);
    for (uint32_t i = 0; i < count; i++)
        dismiss_if_due(self, &self->workers[i]);
}

static void on_second(uv_timer_t *clock) {
    fleet *self = clock->data;
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        supervisor_tick(&self->workers[i]);
    fleet_update(self);
}

bool fleet_start(fleet *self, uv_loop_t *loop) {
    uint32_t count = self->desc->model_count;
    self->workers = calloc(count, sizeof *self->workers);
    self->uses = calloc(count, sizeof *self->uses);
    if (!self->workers || !self->uses)
        return FAIL_MEMORY(&self->failure);
    for (uint32_t i = 0; i < count; i++) {
        self->workers[i].desc = self->desc;
        self->workers[i].relay = self->relay;
        self->workers[i].model = i;
    }
    uv_timer_init(loop, &self->clock);
    uv_timer_init(loop, &self->pause);
    self->clock.data = self->pause.data = self;
    uv_timer_start(&self->clock, on_second, 1000, 1000);
    fleet_update(self);
    return true;
}

void fleet_stop(fleet *self) {
    self->stopping = true;
    for (uint32_t i = 0; i < self->desc->model_count; i++)
        supervisor_dismiss(&self->workers[i]);
    uv_async_send(self->relay->wake);
}

void fleet_free(fleet *self) {
    free(self->workers);
    free(self->uses);
}
