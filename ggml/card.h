// A GPU behind the plug-in, with all that its back ends and buffers share. They use one queue, so work happens in the
// order of the calls, and only reading back has to wait.
#pragma once

#include "planes.h"
#include "plans.h"
#include "transfer.h"

#include <ggml-backend-impl.h>
#include <pthread.h>

typedef struct card {
    struct ggml_backend_device interface;
    struct ggml_backend_buffer_type buffer_type;
    gnl_device *device;
    char name[32];

    pthread_mutex_t lock; // of the device and of all below
    transfer transfer;
    unpacker unpackers[GGML_TYPE_COUNT];
    plan_cache plans;
    gnl_error failure; // of a call that could not return it. Data is missing, so no later graph runs.
} card;

// Logs the failure of a call that cannot return one.
void card_fail(card *c, const gnl_error *error);

ggml_backend_t backend_create(card *c);
struct ggml_backend_buffer_type buffer_type_create(card *c);
