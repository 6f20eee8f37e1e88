#include "gpu/native/probe.h"

#include "base/numbers.h"
#include "gpu/native/polling.h"
#include "wgsl/template.h"

enum { MOST_THREADS = 256, LONG_LOOP = 66000 };

// probe.wgsl's `findings`.
typedef struct probe_words {
    uint32_t zero, lanes_differ, lanes, rounds;
} probe_words;

static gpu_pipeline *compile_probe(gnl_device *device, uint32_t loops, gnl_error *error) {
    const gpu_caps *caps = gpu_capabilities(device);
    uint32_t threads = MOST_THREADS;
    while (threads > caps->max_threads)
        threads /= 2;
    wgsl_values values = {0};
    wgsl_set(&values, "THREADS", threads);
    wgsl_set(&values, "SUBGROUPS", caps->subgroups);
    wgsl_set(&values, "LOOPS", loops);
    text source = {0};
    gpu_pipeline *pipeline = NULL;
    if (wgsl_expand(&source, "gpu/native/probe.wgsl", &values, error))
        pipeline = gpu_pipeline_get(device, &(gpu_shader){"probe", text_string(&source), 1, .writable = 1}, error);
    text_free(&source);
    return pipeline;
}

static bool run_probe(gnl_device *device, gpu_pipeline *pipeline, probe_words *words, gnl_error *error) {
    gpu_range memory = {gpu_buffer_create(device, sizeof *words, error), 0, sizeof *words};
    gpu_readback *readback = memory.buffer ? gpu_readback_create(device, memory.bytes, error) : NULL;
    gpu_dispatch dispatch = {pipeline, readback ? gpu_bindings_create(device, pipeline, &memory, error) : NULL, {1, 1}};
    gpu_work work = {.dispatches = &dispatch, .dispatch_count = 1, .readback = readback, .result = memory};
    bool ran = dispatch.bindings && gpu_submit(device, &work, error) && wait_until_idle(device, error);
    const void *found = ran ? gpu_readback_data(device, readback) : NULL;
    if (found)
        memcpy(words, found, sizeof *words);
    else if (ran)
        gpu_poll(device, error); // for the cause
    gpu_bindings_free(device, dispatch.bindings);
    gpu_readback_free(device, readback);
    gpu_buffer_free(device, memory.buffer);
    return found != NULL;
}

bool probe_device(gnl_device *device, probe_findings *findings, gnl_error *error) {
    const gpu_caps *caps = gpu_capabilities(device);
    // A virtual machine's OpenGL may be llvmpipe on the host.
    uint32_t loops = caps->pace >= GPU_VIRTUAL ? LONG_LOOP : 0;
    *findings = (probe_findings){0};
    if (!caps->subgroups && !loops)
        return true;
    gpu_pipeline *pipeline = compile_probe(device, loops, error);
    if (!pipeline) {
        findings->lanes_differ = caps->subgroups; // no kernel with subgroups would compile either
        return gpu_poll(device, error);
    }
    probe_words words;
    if (!run_probe(device, pipeline, &words, error))
        return false;
    *findings = (probe_findings){words.lanes_differ != 0, words.lanes, words.rounds != loops};
    return true;
}
