#include "support/model_rig.h"

#include "base/numbers.h"
#include "check/check.h"
#include "engine/session.h"
#include "support/testing.h"

#include <math.h>

model_rig model_rig_create(llama_desc desc) {
    model_rig rig = {.folder = temp_folder_create()};
    rig.path = temp_path(&rig.folder, "tiny.gguf");
    rig.weights = tiny_llama_save(desc, rig.path);
    return rig;
}

void model_rig_free(model_rig *rig) {
    model_rig_close(rig);
    tiny_llama_free(&rig->weights);
    temp_folder_remove(&rig->folder);
}

gpu_caps caps_for_kernels(const gnl_device *device, kernel_choice kernels) {
    gpu_caps caps = *gpu_capabilities(device);
    if (kernels != OWN_KERNELS)
        caps.kind = kernels == CPU_KERNELS ? GPU_CPU : GPU_DISCRETE;
    if (kernels == GPU_KERNELS)
        caps.matrices = (gpu_matrices){0};
    return caps;
}

void model_use_kernels(gnl_model *model, kernel_choice kernels) {
    model->declared.caps = caps_for_kernels(model->device, kernels);
}

void model_rig_load(model_rig *rig, gnl_device *device, kernel_choice kernels) {
    gnl_error error;
    gnl_model_desc wanted = {.path = rig->path, .no_tokenizer = !rig->weights.has_tokenizer};
    rig->device = device;
    assert_ok(rig->model = gnl_model_load(device, &wanted, &error), error);
    model_use_kernels(rig->model, kernels);
}

void model_rig_unload(model_rig *rig) {
    gnl_model_free(rig->model);
    uint64_t left = rig->device ? gnl_device_used_bytes(rig->device) : 0;
    rig->model = NULL;
    rig->device = NULL;
    assert_int_equal(left, 0);
}

void model_rig_open(model_rig *rig, gnl_device_desc desc, kernel_choice kernels) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&desc, &error);
    assert_ok(device, error);
    model_rig_load(rig, device, kernels);
}

void model_rig_close(model_rig *rig) {
    gnl_device *device = rig->device;
    model_rig_unload(rig);
    gnl_device_close(device);
}

test_tokens random_tokens(const model_rig *rig, uint64_t seed, size_t count) {
    test_tokens tokens = {.count = count};
    for (size_t i = 0; i < count; i++)
        tokens.ids[i] = (int32_t)random_below(&seed, rig->weights.desc.vocabulary);
    return tokens;
}

void assert_plans_right(const model_rig *rig, const test_tokens *tokens, const float *expected) {
    // Each prompt extends the one before, so only its new tokens run.
    static const size_t lengths[] = {1, 40, 41, 511, 512, 513, PLAN_TEST_TOKENS - 1, PLAN_TEST_TOKENS};
    const gpu_caps *caps = &rig->model->declared.caps;
    // Rounding to f16 in the cache, or to 8 bits before each product.
    double tolerance = caps->packed_dot && caps->kind != GPU_CPU ? 6e-2 : 2e-3, worst = 0;
    size_t vocabulary = rig->weights.desc.vocabulary;
    gnl_error error;
    gnl_session *session = gnl_session_create(rig->model, &(gnl_session_desc){.batch = 200}, &error);
    assert_ok(session, error);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        gnl_request request = {.prompt = tokens->ids, .prompt_length = lengths[i], .max_tokens = 1};
        request.sampling = &(gnl_sampling){0};
        gnl_piece piece;
        assert_ok(gnl_session_start(session, &request, &error) && gnl_session_next(session, &piece, &error), error);
        assert_int_equal(gnl_session_describe(session).reused_tokens, i ? lengths[i - 1] : 0);

        check c = check_begin(&(check_suite){.device = rig->device});
        const float *logits = check_download(&c, session->engine->scheduler->runner.logits);
        check_compare(&c, logits, expected + (lengths[i] - 1) * vocabulary, vocabulary, tolerance);
        if (!check_is_fine(&c))
            fail_msg("after %zu tokens, %s", lengths[i], c.graph.error.message);
        for (size_t token = 0; token < vocabulary; token++)
            assert_true(logits[token] <= logits[piece.token]);
        worst = fmax(worst, c.worst);
        graph_free(&c.graph);
    }
    print_message("    logits are within %.1e of the reference\n", worst);
    gnl_session_free(session);
}
