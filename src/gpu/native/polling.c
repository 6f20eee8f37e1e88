#include "gpu/native/polling.h"

#include "base/numbers.h"
#include "platform/platform.h"

// A sleep can last a millisecond, as long as a fast GPU needs for a token, so short waits only yield.
// A CPU adapter needs the processor itself.
void wait_a_moment(const gnl_device *device, double start) {
    double waited = platform_seconds() - start;
    bool spin = waited < 0.004 && gpu_capabilities(device)->pace != GPU_CPU;
    platform_sleep(spin ? 0 : MIN(0.00005 + waited / 200, 0.001));
}

static bool is_idle(const gnl_device *device) {
    return gpu_in_flight(device) == 0;
}

bool wait_until(gnl_device *device, bool (*holds)(const gnl_device *), gnl_error *error) {
    double start = platform_seconds();
    while (gpu_poll(device, error)) {
        if (holds(device))
            return true;
        wait_a_moment(device, start);
    }
    return false;
}

bool wait_until_idle(gnl_device *device, gnl_error *error) {
    return wait_until(device, is_idle, error);
}
