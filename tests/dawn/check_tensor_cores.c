// Checks the kernels for tensor cores. check.mjs starts it, with "all" as its last argument for every kernel check.
#include "check/check.h"
#include "dawn/piped_host.h"

#include <stdio.h>

static void report(void *user, const char *name, bool passed, double error, const char *detail) {
    (void)user;
    fprintf(stderr, "%s %s (%.2g) %s\n", passed ? "ok" : "FAILED", name, error, detail);
}

int main(int count, char **arguments) {
    gnl_error error = {.message = "run this through tests/dawn/check.mjs"};
    gnl_device *device = count > PIPED_ARGUMENTS ? piped_open(arguments + 1, &error) : NULL;
    if (!device) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    check_suite suite = {.device = device, .caps = *gpu_capabilities(device), .report = report};
    suite.caps.kind = GPU_DISCRETE;
    check_tensor_cores(&suite, strcmp(arguments[count - 1], "all") == 0);
    gnl_device_close(device);
    return suite.failures > 0;
}
