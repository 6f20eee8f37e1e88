#define _DEFAULT_SOURCE
#include "server/lanes.h"

enum { LARGE_BYTES = 64 * 1024, LARGE_THREADS = 2 };

static void start_large(lanes *self);

static void run(uv_work_t *request) {
    lane_work *work = request->data;
    work->run(work);
}

static void run_nothing(uv_work_t *request) {
    (void)request;
}

static void after(uv_work_t *request, int status) {
    (void)status;
    lane_work *work = request->data;
    lanes *self = work->owner;
    self->large_running -= work->bytes > LARGE_BYTES;
    work->owner = NULL;
    work->after(work);
    start_large(self);
}

static void start_large(lanes *self) {
    for (; self->waiting && self->large_running < LARGE_THREADS; self->large_running++) {
        lane_work *work = self->waiting;
        self->waiting = work->next;
        uv_queue_work(self->loop, &work->request, run, after);
    }
}

void lanes_add(lanes *self, lane_work *work) {
    work->owner = self;
    work->request.data = work;
    if (work->bytes <= LARGE_BYTES) {
        uv_queue_work(self->loop, &work->request, run, after);
        return;
    }
    lane_work **link = &self->waiting;
    while (*link && (*link)->bytes <= work->bytes)
        link = &(*link)->next;
    work->next = *link;
    *link = work;
    start_large(self);
}

void lanes_cancel(lane_work *work) {
    if (!work->owner)
        return;
    lane_work **link = &work->owner->waiting;
    while (*link && *link != work)
        link = &(*link)->next;
    if (*link) {
        *link = work->next;
        work->bytes = 0;
        uv_queue_work(work->owner->loop, &work->request, run_nothing, after);
    }
    uv_cancel((uv_req_t *)&work->request);
}
