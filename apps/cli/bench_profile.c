#include "bench_profile.h"

#include "engine/session.h"
#include "platform/platform.h"
#include "profile/profile.h"

#include <errno.h>
#include <stdlib.h>

enum { GPU_TRACK = 1, HOST_TRACK };

static json_t *describe(const profile_entry *entry, const ceilings *limits) {
    limit_share limit = profile_share(entry, limits);
    return json_pack("{ss si sf sf sf ss sf}", "kernel", entry->kernel, "dispatches", (int)entry->dispatches, "seconds",
                     entry->seconds, "bytes", entry->work.bytes, "operations", entry->work.operations, "limit",
                     limit.arithmetic ? "arithmetic" : "memory", "share_of_limit", limit.share);
}

// Takes `details` over.
static bool add_slice(const profiler *self, int track, const char *name, double start, double seconds,
                      json_t *details) {
    return json_array_append_new(self->events,
                                 json_pack("{ss ss si si sf sf so}", "name", name, "ph", "X", "pid", 1, "tid", track,
                                           "ts", start * 1e6, "dur", seconds * 1e6, "args", details)) == 0;
}

static json_t *track_name(int track, const char *name) {
    return json_pack("{ss ss si si s{ss}}", "name", "thread_name", "ph", "M", "pid", 1, "tid", track, "args", "name",
                     name);
}

// Each dispatch was timed alone, so the trace lays them end to end, after the host's work.
static bool add_to_trace(profiler *self, const step_profile *profile, const char *name) {
    const double gap = 2e-9;
    if (!self->events)
        self->events = json_pack("[oo]", track_name(GPU_TRACK, "GPU"), track_name(HOST_TRACK, "host"));
    double start = self->trace_length + profile->host_seconds, at = start + gap;
    bool added =
        add_slice(self, HOST_TRACK, "queue and submit", self->trace_length, profile->host_seconds, json_object());
    for (const profile_entry *entry = profile->dispatches; entry < profile->dispatches + profile->dispatch_count;
         entry++) {
        added = added && add_slice(self, GPU_TRACK, entry->kernel, at, entry->seconds, describe(entry, self->limits));
        at += entry->seconds + gap;
    }
    self->trace_length = at + gap;
    return added && add_slice(self, GPU_TRACK, name, start, at - start, json_object());
}

static bool measure_limits(profiler *self, gnl_device *device, gnl_error *error) {
    self->limits = calloc(1, sizeof *self->limits);
    return self->limits ? ceilings_measure(device, self->limits, error) : FAIL_MEMORY(error);
}

static bool add_profile(profiler *self, const step_profile *profile, const char *name, json_t *result,
                        gnl_error *error) {
    const ceilings *limits = self->limits;
    json_t *kernels = json_array();
    bool added = true;
    for (size_t i = 0; i < profile->kernel_count; i++)
        added = added && json_array_append_new(kernels, describe(&profile->kernels[i], limits)) == 0;
    json_t *members = json_pack("{so sI sf sf s{sf sf sf}}", "profile", kernels, "step_dispatches",
                                (json_int_t)profile->dispatch_count, "step_seconds", profile->seconds, "host_seconds",
                                profile->host_seconds, "limits", "bytes", limits->bytes, "float_operations",
                                limits->float_operations, "packed_operations", limits->packed_operations);
    return (json_object_update_new(result, members) == 0 && added && add_to_trace(self, profile, name)) ||
           FAIL_MEMORY(error);
}

bool profiler_add(profiler *self, const setup *loaded, profiled_step step, const char *name, json_t *result,
                  gnl_error *error) {
    // Later tests then find made-up keys in a paged cache, which takes the same time.
    runner *r = loaded->engine ? &loaded->engine->scheduler->runner : session_lend_runner(loaded->session);
    step_profile profile;
    bool added = profile_step(r, step.sequences, step.tokens, step.depth, &profile, error) &&
                 (self->limits || measure_limits(self, loaded->device, error)) &&
                 add_profile(self, &profile, name, result, error);
    step_profile_free(&profile);
    return added;
}

static double number_in(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

void profiler_print(const json_t *result) {
    const json_t *kernels = json_object_get(result, "profile"), *limits = json_object_get(result, "limits");
    if (!kernels)
        return;
    double total = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++)
        total += number_in(json_array_get(kernels, i), "seconds");
    printf("    %6s %9s %6s %7s %8s  %-18s %s\n", "time", "ms", "count", "GB/s", "Gop/s", "share of limit", "kernel");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *entry = json_array_get(kernels, i);
        double seconds = number_in(entry, "seconds"), giga = seconds > 0 ? 1e-9 / seconds : 0;
        printf("    %5.1f%% %9.3f %6.0f %7.0f %8.0f  %4.2f of %-10s %s\n", total > 0 ? 100 * seconds / total : 0,
               seconds * 1e3, number_in(entry, "dispatches"), number_in(entry, "bytes") * giga,
               number_in(entry, "operations") * giga, number_in(entry, "share_of_limit"),
               json_string_value(json_object_get(entry, "limit")), json_string_value(json_object_get(entry, "kernel")));
    }
    printf("    a step has %.0f dispatches, and takes %.3f ms (%.3f ms when each is timed) and %.3f ms on the host\n",
           number_in(result, "step_dispatches"), number_in(result, "step_seconds") * 1e3, total * 1e3,
           number_in(result, "host_seconds") * 1e3);
    printf("    the device's limits: %.0f GB/s, %.0f Gop/s on floats, %.0f Gop/s on packed bytes\n",
           number_in(limits, "bytes") * 1e-9, number_in(limits, "float_operations") * 1e-9,
           number_in(limits, "packed_operations") * 1e-9);
}

bool profiler_write_trace(const profiler *self, const char *path, gnl_error *error) {
    json_t *trace = json_pack("{sO}", "traceEvents", self->events);
    FILE *file = trace ? platform_open(path, "wb") : NULL;
    bool written = file && json_dumpf(trace, file, JSON_COMPACT | JSON_REAL_PRECISION(12)) == 0;
    written = file && fclose(file) == 0 && written;
    json_decref(trace);
    return written ||
           FAIL(error, GNL_ERROR_IO, "cannot write the trace to %s: %s; give another path", path, strerror(errno));
}

void profiler_free(profiler *self) {
    free(self->limits);
    json_decref(self->events);
}
