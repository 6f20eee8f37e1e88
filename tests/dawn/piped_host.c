#include "dawn/piped_host.h"

#include "base/numbers.h"
#include "device.h"
#include "host.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define ID(object) ((json_int_t)(uintptr_t)(object))

static gnl_device *piped_device;

gnl_device *piped_open(char **arguments, gnl_error *error) {
    uint32_t numbers[PIPED_ARGUMENTS];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = (uint32_t)strtoul(arguments[i], NULL, 10);
    gnl_adapter adapter = {.name = "Dawn",
                           .features = {true, true, false, true, true, false, numbers[0], numbers[0], numbers[1],
                                        numbers[2], numbers[3], .max_groups = UINT16_MAX}};
    gpu_matrices matrices = {numbers[4], numbers[5], numbers[6], numbers[7], numbers[8], .dialect = MATRICES_DAWN};
    return piped_device = device_create(&adapter, matrices, NULL, error);
}

static void send_call(json_t *call) {
    json_dumpf(call, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(call);
}

void host_create_buffer(const void *buffer, double bytes, bool readback) {
    send_call(json_pack("[s I f b]", "buffer", ID(buffer), bytes, readback));
}

void host_write(const gpu_buffer *buffer, double offset, const void *data, size_t bytes) {
    printf("[\"write\",%" JSON_INTEGER_FORMAT ",%.0f,\"", ID(buffer), offset);
    for (const uint8_t *byte = data; bytes--; byte++) {
        putchar("0123456789abcdef"[*byte >> 4]);
        putchar("0123456789abcdef"[*byte & 15]);
    }
    puts("\"]");
}

void host_create_pipeline(const gpu_pipeline *pipeline, const char *name, const char *source, uint32_t bindings,
                          uint32_t writable) {
    send_call(json_pack("[s I s s i i]", "pipeline", ID(pipeline), name, source, bindings, writable));
}

void host_create_bindings(const gpu_bindings *bindings, const gpu_pipeline *pipeline, const double *ranges,
                          uint32_t count) {
    json_t *list = json_array();
    for (; count--; ranges += 3)
        json_array_append_new(list, json_pack("[f f f]", ranges[0], ranges[1], ranges[2]));
    send_call(json_pack("[s I I o]", "bindings", ID(bindings), ID(pipeline), list));
}

void host_release(const void *object) {
    send_call(json_pack("[s I]", "release", ID(object)));
}

// Calls are carried out in order, so a submit is as good as finished.
void host_submit(const gpu_dispatch *dispatches, size_t count, const gpu_readback *readback, const gpu_buffer *result,
                 double offset, size_t bytes) {
    json_t *list = json_array();
    for (const gpu_dispatch *d = dispatches; count--; d++)
        json_array_append_new(list,
                              json_pack("[I I i i]", ID(d->pipeline), ID(d->bindings), d->groups[0], d->groups[1]));
    send_call(json_pack("[s o I I f I]", "submit", list, ID(readback), ID(result), offset, (json_int_t)bytes));
    device_finished(piped_device, 1);
}

void host_read(const gpu_readback *readback, void *into) {
    send_call(json_pack("[s I]", "read", ID(readback)));
    fflush(stdout);
    uint32_t bytes = 0;
    if (fread(&bytes, sizeof bytes, 1, stdin) != 1 || fread(into, 1, bytes, stdin) != bytes)
        exit(EXIT_FAILURE);
}

void host_notice(const char *message) {
    fprintf(stderr, "%s\n", message);
}
