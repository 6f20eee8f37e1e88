// The exports that open a device and load a model on it.
#define _DEFAULT_SOURCE
#include "device.h"
#include "engine.h"
#include "gpu/words.h"
#include "hub/choice.h"
#include "platform/platform.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int64_t platform_local_time(void) {
    return (int64_t)host_local_time();
}

double platform_seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

uint64_t platform_random(void) {
    uint64_t bits = 0;
    getentropy(&bits, sizeof bits);
    return bits;
}

const char *engine_answer(engine *e, json_t *value) {
    free(e->answer);
    e->answer = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!e->answer)
        (void)FAIL_MEMORY(&e->error);
    return e->answer;
}

engine *EXPORT(engine_create)(void) {
    json_object_seed((uint32_t)platform_random() | 1);
    return calloc(1, sizeof(engine));
}

// Which of a repository's files, the keys of `files`, to load: a GGUF file's name, or null for safetensors.
const char *EXPORT(engine_choose)(engine *e, const char *repo, const char *selector, const char *files) {
    hub_job job = {.options = &(hub_options){0}, .error = &e->error, .repo = repo, .selector = selector};
    revision version = {.files = json_loads(files, 0, NULL)};
    const char *gguf = NULL;
    const char *answer = choose_model(&job, &version, &gguf) ? engine_answer(e, json_pack("s?", gguf)) : NULL;
    json_decref(version.files);
    arena_free(&job.strings);
    return answer;
}

const char *EXPORT(engine_open_device)(engine *e, const char *name, uint32_t type, bool f16, bool subgroups,
                                       bool packed_dot, double buffer_bytes, double binding_bytes, uint32_t bindings,
                                       uint32_t workgroup_bytes, uint32_t threads, uint32_t groups, uint32_t m,
                                       uint32_t n, uint32_t k, uint32_t fewest_lanes, uint32_t most_lanes,
                                       const char *limits) {
    gnl_adapter adapter = {.id.type = (gnl_device_type)type,
                           .features = {.f16 = f16,
                                        .subgroups = subgroups,
                                        .packed_dot = packed_dot,
                                        .subgroup_matrices = m > 0,
                                        .max_buffer_bytes = (uint64_t)buffer_bytes,
                                        .max_binding_bytes = (uint64_t)binding_bytes,
                                        .max_bindings = bindings,
                                        .max_workgroup_bytes = workgroup_bytes,
                                        .max_threads = threads,
                                        .max_groups = groups,
                                        // WebGPU does not tell, but Metal has no such instruction.
                                        .emulated_dot = words_contain(span_of(name), span_of("apple"))}};
    snprintf(adapter.name, sizeof adapter.name, "%s", name);
    e->device = device_create(&adapter, (gpu_matrices){m, n, k, fewest_lanes, most_lanes, .dialect = MATRICES_DAWN},
                              limits, &e->error);
    if (!e->device)
        return NULL;
    const gpu_caps *caps = gpu_capabilities(e->device);
    return engine_answer(e,
                         json_pack("{sb sb sb sI}", "f16", caps->f16, "subgroups", caps->subgroups, "subgroupMatrices",
                                   caps->matrices.m > 0, "maxBufferBytes", (json_int_t)caps->max_buffer_bytes));
}

void EXPORT(engine_finished)(engine *e, uint32_t queue_depth) {
    device_finished(e->device, queue_depth);
}

bool EXPORT(engine_has_room)(const engine *e) {
    return replay_has_room(e->device);
}

double EXPORT(engine_gpu_bytes)(const engine *e) {
    return e->device ? (double)gpu_allocated_bytes(e->device) : 0;
}

const char *EXPORT(engine_open_files)(engine *e, const char *entry) {
    e->source = checkpoint_begin(entry, true, &e->error);
    return engine_status(e->source);
}

// The bytes that the headers, or after engine_open_model the weights, want next. Null when there are no more.
const char *EXPORT(engine_wants)(engine *e) {
    checkpoint_read read;
    if (!(e->model ? model_wants(e->model, &read) : checkpoint_wants(e->source, &read)))
        return "null";
    return engine_answer(e, json_pack("{ss sI sI}", "file", read.file, "offset", (json_int_t)read.offset, "bytes",
                                      (json_int_t)read.bytes));
}

// `file_bytes` is negative for a file that is missing.
const char *EXPORT(engine_supply_header)(engine *e, double file_bytes, const char *data, size_t length) {
    checkpoint_reply reply = {file_bytes < 0, file_bytes < 0 ? 0 : (uint64_t)file_bytes, {data, length}};
    return engine_status(checkpoint_supply(e->source, &reply, &e->error));
}

const char *EXPORT(engine_open_model)(engine *e, const char *quant) {
    e->model = model_begin(e->device, e->source, &(gnl_model_desc){.quant = quant}, &e->error);
    if (!e->model)
        return NULL;
    const gnl_model_info *info = &e->model->info;
    const gnl_sampling *s = &info->sampling;
    // clang-format off
    return engine_answer(e, json_pack("{ss sI si si si sI sI sb s{sf si sf sf sf}}",
        "architecture", info->architecture,
        "parameters", (json_int_t)info->parameters,
        "vocabulary", (int)info->vocabulary,
        "dimensions", (int)info->width,
        "trainedContext", (int)info->context,
        "weightBytes", (json_int_t)info->weight_bytes,
        "fileBytes", (json_int_t)e->model->file_bytes,
        "hasChatTemplate", tokenizer_chat_template(e->model->tokenizer, false).length > 0,
        "sampling", "temperature", s->temperature, "top_k", (int)s->top_k, "top_p", s->top_p, "min_p", s->min_p,
                    "repeat_penalty", s->repeat_penalty));
    // clang-format on
}

const char *EXPORT(engine_supply_weights)(engine *e, const uint8_t *bytes) {
    if (!model_supply(e->model, bytes, &e->error))
        return NULL;
    if (!model_wants(e->model, &(checkpoint_read){0})) {
        checkpoint_free(e->source);
        e->source = NULL;
    }
    return engine_status(true);
}

void EXPORT(engine_close_session)(engine *e) {
    if (e->request)
        reply_detach(e->request->reply);
    gpu_readback_free(e->device, e->logits);
    gnl_session_free(e->session);
    engine_end_embedding(e, false);
    e->logits = NULL;
    e->session = NULL;
}

// Answers with the context.
const char *EXPORT(engine_open_session)(engine *e, uint32_t context, uint32_t batch) {
    if (e->model->shape.headless) {
        if (!engine_open_embedder(e, context))
            return NULL;
        e->context = e->embedding.embedder->desc.context;
        return engine_answer(e, json_integer(e->context));
    }
    e->session = gnl_session_create(e->model, &(gnl_session_desc){.context = context, .batch = batch}, &e->error);
    if (!e->session || !scheduler_build_plans(e->session->engine->scheduler, &e->error))
        return NULL;
    e->context = gnl_session_describe(e->session).context;
    return engine_answer(e, json_integer(e->context));
}

void EXPORT(engine_close_device)(engine *e) {
    engine_close_session(e);
    gnl_model_free(e->model);
    checkpoint_free(e->source);
    gnl_device_close(e->device);
    e->model = NULL;
    e->source = NULL;
    e->device = NULL;
}
