// Runs the work on requests' and replies' text in libuv's pool of four threads. Large texts get only two of them, the
// smallest first, so that they hold up no small one and take little memory together. All of it runs in one loop.
#pragma once

#include <stdbool.h>
#include <uv.h>

typedef struct lane_work {
    void (*run)(struct lane_work *work);   // in the pool
    void (*after)(struct lane_work *work); // in the loop, also when it was cancelled and did not run
    size_t bytes;
    void *user;

    uv_work_t request;
    struct lanes *owner; // until `after`
    struct lane_work *next;
} lane_work;

// Zero, apart from the loop, is idle.
typedef struct lanes {
    uv_loop_t *loop;
    lane_work *waiting; // large ones, by size
    unsigned large_running;
} lanes;

// Set the members up to `user` first.
void lanes_add(lanes *self, lane_work *work);
// Keeps work from running, if it has yet to begin. Its `after` comes later in any case.
void lanes_cancel(lane_work *work);
