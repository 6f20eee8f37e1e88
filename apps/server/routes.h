// What each path serves.
#pragma once

#include "server/exchange.h"

typedef struct route {
    const char *path; // also its name in metrics and the log
    // Answers a GET. NULL marks a POST, which is the worker's `task`.
    enum MHD_Result (*answer)(exchange *request, const char *path);
    task task;
    bool is_public; // needs no key
} route;

// NULL when nothing is there.
const route *route_find(const char *path);
