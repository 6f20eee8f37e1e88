// The exports that open a device and load a model on it.
#include "core.h"
#include "device.h"
#include "gpu/words.h"
#include "hub/choice.h"
#include "models/model.h"
#include "plan/replay.h"

#include <stdio.h>

// Which of a repository's files, the keys of `files`, to load: a GGUF file's name, or null for safetensors.
const char *EXPORT(core_choose)(core *c, const char *repo, const char *selector, const char *files) {
    hub_job job = {.options = &(hub_options){0}, .error = &c->error, .repo = repo, .selector = selector};
    revision version = {.files = json_loads(files, 0, NULL)};
    const char *gguf = NULL;
    const char *answer = choose_model(&job, &version, &gguf) ? core_answer(c, json_pack("s?", gguf)) : NULL;
    json_decref(version.files);
    arena_free(&job.strings);
    return answer;
}

const char *EXPORT(core_open_device)(core *c, const char *name, uint32_t type, bool f16, bool subgroups,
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
    c->device = device_create(&adapter, (gpu_matrices){m, n, k, fewest_lanes, most_lanes, .dialect = MATRICES_DAWN},
                              limits, &c->error);
    if (!c->device)
        return NULL;
    c->log = *gpu_logger(c->device);
    const gpu_caps *caps = gpu_capabilities(c->device);
    return core_answer(c, json_pack("{sb sb sb sI}", "f16", caps->f16, "subgroups", caps->subgroups, "subgroupMatrices",
                                    caps->matrices.m > 0, "maxBufferBytes", (json_int_t)caps->max_buffer_bytes));
}

void EXPORT(core_finished)(core *c, uint32_t queue_depth) {
    device_finished(c->device, queue_depth);
}

bool EXPORT(core_has_room)(const core *c) {
    return replay_has_room(c->device);
}

double EXPORT(core_gpu_bytes)(const core *c) {
    return c->device ? (double)gnl_device_used_bytes(c->device) : 0;
}

const char *EXPORT(core_open_files)(core *c, const char *entry) {
    checkpoint_free(c->source);
    c->source = checkpoint_begin(entry, true, &c->error);
    return core_status(c->source);
}

const char *core_answer_read(core *c, const checkpoint_read *read) {
    return core_answer(c, json_pack("{sb ss sI sI}", "ofAdapter", read->of_adapter, "file", read->file, "offset",
                                    (json_int_t)read->offset, "bytes", (json_int_t)read->bytes));
}

// The bytes that are wanted next. Null when there are no more.
const char *EXPORT(core_header_wants)(core *c) {
    checkpoint_read read;
    return checkpoint_wants(c->source, &read) ? core_answer_read(c, &read) : "null";
}

const char *EXPORT(core_weights_want)(core *c) {
    checkpoint_read read;
    return model_wants(c->model, &read) ? core_answer_read(c, &read) : "null";
}

// `file_bytes` is negative for a file that is missing.
const char *EXPORT(core_supply_header)(core *c, double file_bytes, const char *data, size_t length) {
    checkpoint_reply reply = {file_bytes < 0, file_bytes < 0 ? 0 : (uint64_t)file_bytes, {data, length}};
    return core_status(checkpoint_supply(c->source, &reply, &c->error));
}

const char *EXPORT(core_open_model)(core *c, const char *quant, bool text_only) {
#ifdef GNL_CHAT_ONLY
    if (!text_only && checkpoint_has_keys(c->source, "vision_config."))
        return core_status(FAIL(&c->error, GNL_ERROR_UNSUPPORTED, "the model sees"));
#endif
    c->model = model_begin(c->device, c->source, &(gnl_model_desc){.quant = quant, .mmproj = text_only ? "" : NULL},
                           &c->error);
    if (!c->model)
        return NULL;
    const gnl_model_info *info = &c->model->info;
    const gnl_sampling *s = &info->sampling;
    // clang-format off
    return core_answer(c, json_pack("{ss sI si si si sI sI sb sb sb sb s{sf si sf sf sf}}",
        "architecture", info->architecture,
        "parameters", (json_int_t)info->parameters,
        "vocabulary", (int)info->vocabulary,
        "dimensions", (int)info->width,
        "trainedContext", (int)info->context,
        "weightBytes", (json_int_t)info->weight_bytes,
        "fileBytes", (json_int_t)c->model->file_bytes,
        "hasChatTemplate", gnl_tokenizer_describe(c->model->tokenizer).has_chat_template,
        "reranks", info->reranks,
        "transcribes", info->transcribes,
        "vision", info->vision,
        "sampling", "temperature", s->temperature, "top_k", (int)s->top_k, "top_p", s->top_p, "min_p", s->min_p,
                    "repeat_penalty", s->repeat_penalty));
    // clang-format on
}

const char *EXPORT(core_supply_weights)(core *c, const uint8_t *bytes) {
    if (!model_supply(c->model, bytes, &c->error))
        return NULL;
    if (!model_wants(c->model, &(checkpoint_read){0})) {
        checkpoint_free(c->source);
        c->source = NULL;
    }
    return core_status(true);
}

void EXPORT(core_close_device)(core *c) {
    core_close_engines(c);
    gnl_model_free(c->model);
    checkpoint_free(c->source);
    checkpoint_free(c->adapted);
    gnl_device_close(c->device);
    c->model = NULL;
    c->source = c->adapted = NULL;
    c->device = NULL;
}
