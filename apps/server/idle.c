#define _DEFAULT_SOURCE
#include "server/idle.h"

#include "server/sockets.h"

#include <stdlib.h>

idle_timer *idle_watch_add(idle_watch *self, uv_os_sock_t socket) {
    idle_timer *timer = calloc(1, sizeof *timer);
    if (!timer) {
        socket_cut(socket);
        return NULL;
    }
    timer->socket = socket;
    uv_mutex_lock(&self->lock);
    timer->next = self->timers;
    self->timers = timer;
    uv_mutex_unlock(&self->lock);
    return timer;
}

void idle_watch_remove(idle_watch *self, idle_timer *timer) {
    uv_mutex_lock(&self->lock);
    idle_timer **link = &self->timers;
    while (*link != timer)
        link = &(*link)->next;
    *link = timer->next;
    uv_mutex_unlock(&self->lock);
    free(timer);
}

void idle_watch_tick(idle_watch *self, unsigned limit_seconds) {
    uv_mutex_lock(&self->lock);
    for (idle_timer *timer = self->timers; timer; timer = timer->next)
        if (!timer->paused && timer->seconds++ >= limit_seconds)
            socket_cut(timer->socket);
    uv_mutex_unlock(&self->lock);
}
