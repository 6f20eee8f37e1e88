// gpu.h outside browsers, written once over gpu/driver.h. This is what its files share.
#pragma once

#include "base/text.h"
#include "gpu/driver.h"
#include "gpu/gpu.h"
#include "gpu/native/receipts.h"
#include "platform/tasks.h"

struct gnl_device {
    const driver *calls;
    const driver_sharing *sharing; // NULL unless the device is the program's
    driver_device *handle;
    size_t holders; // beside the one who opened it
    gnl_adapter adapter;
    gpu_caps caps;
    gnl_logger log;
    void (*on_shader)(void *user, const char *name, const char *wgsl);
    void *on_shader_user;

    gnl_error fault; // the first failure of the device
    bool dead;       // lost or hung: its work will not finish

    uint64_t allocated_bytes;
    gpu_pipeline *pipelines;  // a list
    task_pool *compilers;     // NULL where shaders must compile on the caller's thread
    gpu_readback *abandoned;  // a list of those that were freed in flight
    driver_dispatch *encoded; // the latest submit's
    size_t encoded_capacity;
    receipts *receipts; // NULL on a device that reports its failures

    uint64_t submitted, finished;
    double timeout;       // seconds
    double progress_time; // when a submit last finished, or the idle queue was given work
};

struct gpu_buffer {
    driver_buffer *handle;
    uint64_t bytes;
    uint64_t flushed_by;           // the number of the submit that carries its latest write
    const driver_sharing *foreign; // not NULL: it is the program's own, and so not counted as allocated
    bool may_be_mapped;            // a foreign one, until its first use
};

struct gpu_pipeline {
    task compiling;
    driver_failure *failure; // for that task; NULL once it is known to have ended well
    const gnl_device *owner;
    gpu_pipeline *next;
    driver_pipeline *handle;
    driver_layout *layout;
    uint32_t binding_count, writable;
    bool checked;
    const driver_range *receipt; // bound after the others, or NULL
    text with_loop_check;        // then the source to compile
    uint64_t hash;
    char name[64];
    char source[];
};

// ---- faults.c ----

// False, with the device's first failure, once it has had one.
bool faults_none(const gnl_device *device, gnl_error *error);
// Keeps the first failure only.
void faults_record(gnl_device *device, const gnl_error *fault);
// For a call whose failure is the device's. Returns false, with the device's first failure.
bool faults_fail(gnl_device *device, driver_failure *failure, gnl_error *error);
// For a call whose failure leaves the device usable, unless it is lost. Then this is false, with that error.
bool faults_survived(gnl_device *device, driver_failure *failure, gnl_error *error);
// The driver's words, put on one line.
const char *faults_words(driver_failure *failure);

// ---- buffers.c ----

// NULL, with GNL_ERROR_MEMORY, when there is no room.
driver_buffer *buffers_allocate(gnl_device *device, uint64_t bytes, bool readback, gnl_error *error);
// Whether the range lies within its buffer, in whole words.
bool buffers_range_valid(gpu_range range);

// ---- readback.c ----

// Checks that the readback can take `bytes`, gives up its last contents, and returns the buffer to copy into.
driver_buffer *readback_prepare(gnl_device *device, gpu_readback *readback, uint64_t bytes, gnl_error *error);
// Notes the number of the submit that fills it.
void readback_await(gpu_readback *readback, uint64_t submit, uint64_t bytes, bool timestamps);
// Frees the abandoned readbacks that are no longer in flight.
void readback_collect(gnl_device *device);

// ---- submit.c ----

// Its pipeline has compiled.
driver_dispatch submit_dispatch_of(const gpu_dispatch *dispatch);

// ---- pipelines.c ----

// Waits until the pipeline has compiled.
bool pipelines_await(gnl_device *device, gpu_pipeline *pipeline, gnl_error *error);
void pipelines_free(gnl_device *device);
