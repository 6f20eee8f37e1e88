#include "profile/timing.h"

#include "base/numbers.h"
#include "native/wait.h"

enum { ROUNDS = 5 };

bool time_dispatches(gnl_device *device, const replay *queue, double *seconds, gnl_error *error) {
    if (!gpu_capabilities(device)->timestamps)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s has no timestamp queries, which profiling needs",
                    gnl_device_name(device));
    gpu_readback *readback = gpu_readback_create(device, 2 * sizeof(uint64_t) * GPU_MAX_TIMED, error);
    size_t slice = gpu_capabilities(device)->pace == GPU_DISCRETE ? 64 : 8; // short of the watchdog
    bool fine = readback != NULL;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t first = 0; fine && first < queue->count; first += slice) {
            gpu_work work = {.dispatches = queue->dispatches + first,
                             .dispatch_count = MIN(slice, queue->count - first),
                             .readback = readback,
                             .timed = true};
            fine = gpu_submit(device, &work, error) && wait_until_idle(device, error);
            const uint64_t *times = fine ? gpu_readback_data(device, readback) : NULL;
            for (size_t i = 0; times && i < work.dispatch_count; i++) {
                double taken = (double)(times[2 * i + 1] - times[2 * i]) * 1e-9;
                seconds[first + i] = round == 0 ? taken : MIN(taken, seconds[first + i]);
            }
        }
    }
    gpu_readback_free(device, readback);
    return fine;
}
