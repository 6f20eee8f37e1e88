// Opening, adopting and closing a device.
#include "base/numbers.h"
#include "gpu/limits.h"
#include "gpu/native/device.h"
#include "gpu/native/probe.h"
#include "gpu/native/survey.h"
#include "gpu/notices.h"
#include "gpu/report.h"
#include "gpu/tuning.h"
#include "gpu/tuning_store.h"
#include "platform/platform.h"

#include <stdlib.h>

enum { GPU_TIMEOUT_SECONDS = 60, CPU_TIMEOUT_SECONDS = 1800 };

static bool open_best(gnl_device *device, survey *found, const gnl_device_desc *desc, driver_report *report,
                      gnl_error *error) {
    device_spec spec = survey_spec(desc->spec);
    gnl_error refusal = {0};
    device->calls = found->calls;
    for (candidate *picked = survey_pick(found, &spec); picked; picked = survey_pick(found, &spec)) {
        if (refusal.status != GNL_OK)
            log_write(&desc->log, GNL_LOG_WARNING, "%s; trying the next adapter", refusal.message);
        device->adapter = picked->adapter;
        *report = found->reports[picked->listed];
        if (!limits_lower(&device->adapter.features, desc->limits, error))
            return false;
        driver_instance *instance = picked->adapter.backend == GNL_BACKEND_GL ? found->gl : found->primary;
        driver_features wanted = report_request(&device->adapter.features);
        wanted.max_bindings = MIN(wanted.max_bindings + 1, report->features.max_bindings); // for a receipt
        // On NVIDIA's graphics queue, a processor has half the shared memory, and so runs fewer workgroups at once.
        wanted.compute_queue = device->adapter.vendor_id == 0x10de;
        driver_failure failure;
        device->handle = device->calls->open(instance, found->handles[picked->listed], &wanted, &failure);
        if (device->handle)
            return true;
        error_set(&refusal, GNL_ERROR_DEVICE, "cannot open %s on %s (the driver refused: %.500s)", picked->adapter.name,
                  gnl_backend_name(picked->adapter.backend), faults_words(&failure));
        picked->failed = true;
    }
    if (refusal.status != GNL_OK)
        return FAIL(error, GNL_ERROR_DEVICE, "%s; update its driver or choose another device", refusal.message);
    ranking_no_match(found->candidates, found->count, &spec, error);
    return false;
}

static bool open_own(gnl_device *device, const gnl_device_desc *desc, driver_report *report, gnl_error *error) {
    survey *found = survey_create(error);
    bool opened = found && open_best(device, found, desc, report, error);
    survey_free(found);
    return opened;
}

static bool adopt(gnl_device *device, const gnl_device_desc *desc, driver_report *report, gnl_error *error) {
    const gnl_wgpu *given = &desc->adopt;
    if (!given->device || !given->instance)
        return FAIL(error, GNL_ERROR_ARGUMENT, "to adopt a WebGPU device, pass both the device and its instance");
    device->sharing = driver_for_shared_devices;
    if (!device->sharing)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "this gunnel cannot adopt a device, as it was built without wgpu-native; see docs/building.md");
    device->calls = device->sharing->calls;
    *report = (driver_report){.name = "the program's GPU", .hardware_dot = true};
    device->handle = device->sharing->adopt(given, report);
    if (!device->handle)
        return FAIL_MEMORY(error);
    device->adapter = report_to_adapter(report);
    return limits_lower(&device->adapter.features, desc->limits, error);
}

// Gives up what the device does not do as kernels assume, and watches for what it would get wrong silently.
static bool adapt_to_findings(gnl_device *device, const driver_report *report, gnl_error *error) {
    gnl_features *features = &device->adapter.features;
    gpu_caps *caps = &device->caps;
    probe_findings found;
    if (!probe_device(device, &found, error))
        return false;
    if (found.lanes_differ) {
        log_write(&device->log, GNL_LOG_WARNING,
                  "%s does not arrange subgroups as the kernels assume, so slower ones without them are used",
                  device->adapter.name);
        features->subgroups = caps->subgroups = false;
    }
    if (found.lanes_differ || found.lanes < caps->matrices.fewest_lanes || found.lanes > caps->matrices.most_lanes) {
        features->subgroup_matrices = false;
        caps->matrices = (gpu_matrices){0};
    }
    if (found.cuts_loops)
        caps->max_bindings = MIN(caps->max_bindings, report->features.max_bindings - 1);
    bool hides_failures = found.cuts_loops || device->adapter.backend == GNL_BACKEND_METAL;
    return !hides_failures || receipts_start(device, found.cuts_loops, error);
}

gnl_device *gnl_device_open(const gnl_device_desc *desc, gnl_error *error) {
    const gnl_device_desc defaults = {0};
    desc = desc ? desc : &defaults;
    gnl_device *device = calloc(1, sizeof *device);
    if (!device) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    bool adopting = desc->adopt.device || desc->adopt.instance || desc->adopt.adapter;
    driver_report report;
    if (!(adopting ? adopt(device, desc, &report, error) : open_own(device, desc, &report, error))) {
        gnl_device_close(device);
        return NULL;
    }
    device->caps = limits_to_caps(device->adapter.id.type, &device->adapter.features);
    if (device->adapter.features.subgroup_matrices)
        device->caps.matrices = report_matrices(&report);
    // An adopted device's errors reach only its owner's callbacks, and OpenGL has one context for all threads.
    if (!adopting && device->adapter.backend != GNL_BACKEND_GL)
        device->compilers = task_pool_create();
    device->log = desc->log;
    device->timeout = device->caps.pace == GPU_CPU ? CPU_TIMEOUT_SECONDS : GPU_TIMEOUT_SECONDS;
    notices_log(&device->log, &device->adapter);
    if (!adapt_to_findings(device, &report, error) ||
        !tuning_store_load(&device->adapter, &device->caps, &device->log, error)) {
        gnl_device_close(device);
        return NULL;
    }
    device->on_shader = desc->on_shader;
    device->on_shader_user = desc->on_shader_user;
    if (desc->timeout_seconds > 0)
        device->timeout = desc->timeout_seconds;
    return device;
}

bool gnl_device_set_tuning(gnl_device *device, const char *settings, gnl_error *error) {
    if (!device || !settings)
        return FAIL(error, GNL_ERROR_ARGUMENT, "setting the tuning needs a device and a string");
    return tuning_apply(&device->caps, settings, error);
}

void gnl_device_close(gnl_device *device) {
    if (!device)
        return;
    if (device->holders > 0) {
        device->holders--;
        return;
    }
    while (!device->dead && gpu_in_flight(device) > 0) {
        gpu_poll(device, NULL);
        platform_sleep(1e-4);
    }
    device->dead = true; // nothing more will arrive
    receipts_stop(device);
    readback_collect(device);
    pipelines_free(device);
    if (device->handle)
        device->calls->close(device->handle);
    free(device->encoded);
    free(device);
}

const char *gnl_device_name(const gnl_device *device) {
    return device->adapter.name;
}

const gnl_adapter *gnl_device_describe(const gnl_device *device) {
    return &device->adapter;
}

const gpu_caps *gpu_capabilities(const gnl_device *device) {
    return &device->caps;
}

const gnl_logger *gpu_logger(const gnl_device *device) {
    return &device->log;
}
