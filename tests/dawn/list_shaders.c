// Prints a line of JSON for each shader that a browser would be given: those of the kernel checks and of full-size
// models, under each profile.
#include "base/numbers.h"
#include "check/check.h"
#include "dawn/paper_gpu.h"
#include "engine/session.h"
#include "gpu/limits.h"
#include "gpu/tuning.h"
#include "native/files.h"
#include "session/embedder.h"
#include "support/op_cases.h"
#include "support/profiles.h"
#include "support/temp_folder.h"
#include "support/testing.h"
#include "support/tiny_llama.h"

#include <jansson.h>

static const struct {
    const char *name;
    llama_desc desc;
} models[] = {
    {"135M BF16", {576, 9, 3, 64, 1536, .vocabulary = 49152, .format = "BF16"}},
    {"135M Q8_0", {576, 9, 3, 64, 1536, .vocabulary = 49152, .format = "Q8_0"}},
    {"3B Q6_K", {3072, 24, 8, 128, 8192, .vocabulary = 128256, .format = "Q6_K"}},
    {"7B Q4_0", {4096, 32, 32, 128, 11008, .vocabulary = 32000, .format = "Q4_0"}},
    {"70B Q4_K", {8192, 64, 8, 128, 28672, .vocabulary = 128256, .format = "Q4_K"}},
    {"Gemma 4B Q4_K", {2560, 8, 4, 256, 10240, .vocabulary = 262208, .format = "Q4_K", .gemma_window = 1024}},
    {"odd F16", {200, 5, 1, 40, 328, .vocabulary = 1001, .format = "F16"}},
};

typedef struct listing {
    gnl_device device;
    const char *profile, *origin;
    json_t *printed; // the sources, as keys
    temp_folder folder;
} listing;

static void print_shader(void *user, const gpu_shader *shader) {
    listing *l = user;
    const gpu_caps *caps = &l->device.caps;
    if (json_object_get(l->printed, shader->source))
        return;
    json_object_set_new_nocheck(l->printed, shader->source, json_true());
    json_t *limits = json_pack("{si si si}", "maxComputeWorkgroupStorageSize", caps->max_workgroup_bytes,
                               "maxComputeInvocationsPerWorkgroup", caps->max_threads,
                               "maxStorageBuffersPerShaderStage", caps->max_bindings);
    json_t *line =
        json_pack("{ss ss ss sb sb so ss}", "name", shader->name, "profile", l->profile, "origin", l->origin,
                  "subgroups", caps->subgroups, "packed", caps->packed_dot, "limits", limits, "source", shader->source);
    json_dumpf(line, stdout, 0);
    putchar('\n');
    json_decref(line);
}

static void begin(listing *l, const char *origin) {
    l->origin = origin;
    json_object_clear(l->printed);
}

// Builds every plan of a session.
static void list_model(listing *l, const char *name) {
    gnl_error error;
    begin(l, name);
    model_files *files = model_files_open(temp_path(&l->folder, name), true, &error);
    assert_ok(files, error);
    gnl_model *model =
        model_begin(&l->device, model_files_checkpoint(files), &(gnl_model_desc){.no_tokenizer = true}, &error);
    assert_ok(model, error);
    gnl_session *session = gnl_session_create(model, NULL, &error);
    assert_ok(session, error);
    static int32_t tokens[300];
    runner *r = session_lend_runner(session);
    gpu_range logits;
    assert_ok(runner_build_plans(r, UINT32_MAX, &error) &&
                  runner_queue_all_logits(r, &(step_entry){.tokens = tokens, .count = 2}, &logits, &error),
              error);
    gnl_embedder *embedder = gnl_embedder_create(model, &(gnl_embedder_desc){.pooling = GNL_POOLING_MEAN}, &error);
    if (strstr(name, "Gemma"))
        assert_ok(embedder && embedder_prepare(embedder, &(gnl_tokens){tokens, 300}, 1, &error), error);
    gnl_embedder_free(embedder);
    gnl_session_free(session);
    gnl_model_free(model);
    model_files_close(files);
}

// Nothing runs, so values are wrong. Any other failure is one of planning.
static void check_planned(void *user, const char *name, bool passed, double error, const char *detail) {
    (void)user, (void)error;
    if (!passed && !strstr(detail, "should be") && !strstr(detail, "draws") && !strstr(detail, "came up"))
        fail_msg("%s: %s", name, detail);
}

static check_suite suite_for(listing *l) {
    return (check_suite){.device = &l->device, .caps = l->device.caps, .report = check_planned, .plans_only = true};
}

// The cases that `gunnel tune` checks, first with the defaults and then with each candidate.
static void list_knobs(listing *l) {
    char origin[64];
    check_suite suite = suite_for(l);
    begin(l, "checks");
    for (knob_use use = FOR_ONE_TOKEN; use <= FOR_MANY_TOKENS; use++)
        check_tuned(&suite, use, quant_find("Q4_0"));
    for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++) {
        for (uint32_t candidate = 1; candidate < knob_candidate_count(knob); candidate++) {
            suite.caps = l->device.caps;
            gpu_choose(&suite.caps, knob, candidate);
            snprintf(origin, sizeof origin, "checks with %s=%u", gpu_knobs[knob].name, gpu_tuned(&suite.caps, knob));
            l->origin = origin;
            if (tuning_allows(&suite.caps, knob, candidate))
                check_tuned(&suite, gpu_knobs[knob].use, quant_find("Q4_0"));
        }
    }
    l->origin = NULL;
}

static void list_profile(listing *l, const profile *p, gnl_device_type type, bool packed) {
    gnl_features features = {true,       true,       true,
                             packed,     false,      false,
                             UINT32_MAX, UINT32_MAX, GPU_MAX_BINDINGS,
                             65536,      1024,       .max_groups = 65535};
    gnl_error error;
    assert_ok(limits_lower(&features, p->limits, &error), error);
    l->device.caps = limits_to_caps(type, &features);
    l->device.caps.subgroups_need_enable = true;
    l->profile = p->name;
    begin(l, "checks");
    check_suite suite = suite_for(l);
    check_all(&suite);
    if (p == &default_profile)
        check_formats(&suite);
    if (type == GNL_DEVICE_DISCRETE && (p == &default_profile || !*p->limits))
        op_cases_all(&(op_suite){suite, .shares_shaders = p == &default_profile});
    if (type == GNL_DEVICE_DISCRETE && (p == &default_profile || !*p->limits))
        list_knobs(l);
    for (size_t i = 0; i < COUNT_OF(models); i++)
        list_model(l, models[i].name);
}

static void list_tensor_cores(listing *l, const char *name, gpu_matrices matrices, uint32_t workgroup_bytes) {
    gnl_features features = {true,
                             true,
                             true,
                             true,
                             true,
                             false,
                             UINT32_MAX,
                             UINT32_MAX,
                             GPU_MAX_BINDINGS,
                             workgroup_bytes,
                             1024,
                             .max_groups = 65535};
    l->device.caps = limits_to_caps(GNL_DEVICE_DISCRETE, &features);
    l->device.caps.subgroups_need_enable = true;
    l->device.caps.matrices = matrices;
    l->profile = name;
    begin(l, "checks");
    check_suite suite = suite_for(l);
    check_tensor_cores(&suite, true);
    op_suite ops = {suite, .shares_shaders = true, .tensor_cores = true};
    op_cases_products_on_tensor_cores(&ops, true);
    op_cases_attention_on_tensor_cores(&ops, true);
    for (size_t i = 0; i < COUNT_OF(models); i++)
        list_model(l, models[i].name);
}

int main(void) {
    static const profile unlimited = {"unlimited", ""};
    static profile profiles[MAX_PROFILES];
    listing l = {.device = {.on_shader = print_shader, .user = &l}, .printed = json_object()};
    l.folder = temp_folder_create();
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        llama_desc desc = models[i].desc;
        desc.layers = 2;
        desc.context = 8192;
        desc.hollow = true;
        tiny_llama model = tiny_llama_save(desc, temp_path(&l.folder, models[i].name));
        tiny_llama_free(&model);
    }
    const profile *built_in[] = {&unlimited, &default_profile, &compatibility_profile};
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        list_profile(&l, built_in[i], GNL_DEVICE_DISCRETE, true);
        list_profile(&l, built_in[i], GNL_DEVICE_INTEGRATED, false);
        list_profile(&l, built_in[i], GNL_DEVICE_CPU, true);
    }
    for (size_t i = 0, count = read_profiles(profiles); i < count; i++)
        list_profile(&l, &profiles[i], GNL_DEVICE_DISCRETE, true);
    list_tensor_cores(&l, "NVIDIA's tensor cores", (gpu_matrices){16, 16, 16, 32, 32, .dialect = MATRICES_DAWN}, 49152);
    list_tensor_cores(&l, "narrow matrices, varying subgroups",
                      (gpu_matrices){8, 16, 16, 16, 64, .dialect = MATRICES_DAWN}, 16384);
    list_tensor_cores(&l, "NVIDIA's tensor cores in wgpu", (gpu_matrices){16, 16, 16, 32, 32, .dialect = MATRICES_WGPU},
                      49152);
    list_tensor_cores(&l, "Metal's matrices", (gpu_matrices){8, 8, 8, 32, 32, .dialect = MATRICES_WGPU}, 32768);
    temp_folder_remove(&l.folder);
    json_decref(l.printed);
    return 0;
}
