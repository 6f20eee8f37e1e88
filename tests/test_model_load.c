// Models that are corrupt, odd or too large, and loading many times.
#include "base/numbers.h"
#include "support/fuzz.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"
#include "support/tiny_hybrid.h"

#include <stdio.h>
#include <stdlib.h>

static const gnl_request short_request = {
    .prompt = (const int32_t[]){0, 0, 0}, .prompt_length = 3, .max_tokens = 2, .sampling = &(gnl_sampling){0}};

static bool reply_briefly(gnl_model *model, gnl_error *error) {
    gnl_session *session = gnl_session_create(model, &(gnl_session_desc){.context = 16}, error);
    bool fine = session && gnl_session_start(session, &short_request, error);
    for (gnl_piece piece = {0}; fine && !piece.finish;)
        fine = gnl_session_next(session, &piece, error);
    gnl_session_free(session);
    return fine;
}

static gnl_device *open_device(const char *spec) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.spec = spec}, &error);
    assert_ok(device, error);
    return device;
}

// A field of /proc/self/status, in bytes. Skips the running test where there is none.
static uint64_t process_bytes(const char *field) {
    char line[256];
    uint64_t bytes = 0;
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = strtoull(line + strlen(field), NULL, 10) * 1024;
    if (file)
        fclose(file);
    if (!bytes)
        skip();
    return bytes;
}

static void too_large_a_model_is_refused_before_it_takes_memory(void **state) {
    (void)state;
    // 1 TB, in a sparse file.
    model_rig rig = model_rig_create(
        (llama_desc){16384, 128, 128, 128, 53248, 140, 4096, .vocabulary = 32000, .format = "F16", .hollow = true});
    rig.device = open_device(NULL);
    uint64_t before = process_bytes("VmHWM:");
    gnl_error error;
    assert_refused(gnl_model_load(rig.device, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error), error,
                   GNL_ERROR_MEMORY, "use a smaller model");
    assert_non_null(strstr(error.message, "ggml plug-in"));
    assert_true(process_bytes("VmHWM:") < before + 256 * MIB);
    model_rig_free(&rig);
}

static void too_large_a_context_is_refused_before_it_takes_memory(void **state) {
    (void)state;
    // 1 MiB of cache a token, in heads so small that each fits a binding.
    model_rig rig =
        model_rig_create((llama_desc){8, 512, 512, 8, 8, 64, 4096, .vocabulary = 8, .format = "F32", .hollow = true});
    model_rig_open(&rig, (gnl_device_desc){0}, OWN_KERNELS);
    uint64_t before = process_bytes("VmHWM:");
    gnl_error error;
    for (uint32_t context = 1000000; context <= 10000000; context *= 10)
        assert_refused(gnl_session_create(rig.model, &(gnl_session_desc){.context = context}, &error), error,
                       GNL_ERROR_MEMORY, "use a smaller context");
    assert_refused(gnl_session_create(rig.model, &(gnl_session_desc){.context = UINT32_MAX}, &error), error,
                   GNL_ERROR_LIMIT, "ask for less");
    assert_true(process_bytes("VmHWM:") < before + 256 * MIB);
    model_rig_free(&rig);
}

static void the_default_context_shrinks_to_fit(void **state) {
    (void)state;
    model_rig rig = model_rig_create(tiny_llama_desc);
    model_rig_open(&rig, (gnl_device_desc){.limits = "maxStorageBufferBindingSize=32KiB"}, OWN_KERNELS);
    gnl_error error;
    gnl_session *session = gnl_session_create(rig.model, NULL, &error);
    assert_ok(session, error);
    assert_uint_in_range(gnl_session_describe(session).context, 256, 512);
    gnl_session_free(session);
    model_rig_free(&rig);
}

static void a_nan_in_a_gate_of_a_delta_net_is_an_error(void **state) {
    (void)state;
    static const char *const gates[] = {"blk.0.ssm_alpha", "blk.0.ssm_beta"};
    gnl_device *device = open_device(NULL);
    for (size_t i = 0; i < 2 * COUNT_OF(gates); i++) {
        model_rig rig = model_rig_create(tiny_llama_desc);
        tiny_hybrid_save_poisoned(rig.path, gates[i / 2]);
        gnl_error error;
        rig.model = gnl_model_load(device, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error);
        assert_ok(rig.model, error);
        model_use_kernels(rig.model, i % 2 ? GPU_KERNELS : CPU_KERNELS);
        assert_false(reply_briefly(rig.model, &error));
        assert_contains(error.message, "not finite");
        model_rig_free(&rig);
    }
    gnl_device_close(device);
}

static void a_nan_in_any_weight_is_an_error(void **state) {
    (void)state;
    static const char *const names[] = {"token_embd",     "blk.0.attn_norm",   "blk.0.attn_q", "blk.0.attn_k",
                                        "blk.1.attn_v",   "blk.1.attn_output", "blk.0.ffn_up", "blk.1.ffn_gate",
                                        "blk.1.ffn_down", "output_norm",       "output"};
    gnl_device *device = open_device(NULL);
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.weight", names[i / 2]);
        llama_desc desc = tiny_llama_desc;
        desc.poisoned = name;
        model_rig rig = model_rig_create(desc);
        gnl_error error;
        rig.model = gnl_model_load(device, &(gnl_model_desc){.path = rig.path}, &error);
        if (rig.model)
            model_use_kernels(rig.model, i % 2 ? GPU_KERNELS : CPU_KERNELS);
        if (rig.model && reply_briefly(rig.model, &error))
            fail_msg("a NaN in %s went unnoticed by the %s kernels", name, i % 2 ? "GPU" : "CPU");
        assert_contains(error.message, "not finite");
        model_rig_free(&rig);
    }
    gnl_device_close(device);
}

static void loading_fifty_times_leaves_nothing(void **state) {
    (void)state;
    llama_desc desc = tiny_llama_desc;
    desc.vocabulary = 16000; // 4 MB of weights
    model_rig rig = model_rig_create(desc);
    rig.device = open_device(NULL);
    uint64_t settled = 0;
    for (int round = -5; round < 50; round++) {
        gnl_error error;
        gnl_model *model =
            gnl_model_load(rig.device, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error);
        assert_ok(model && reply_briefly(model, &error), error);
        gnl_model_free(model);
        assert_int_equal(gnl_device_used_bytes(rig.device), 0);
        settled = round < 0 ? process_bytes("VmRSS:") : settled;
    }
    print_message("resident memory went from %.1f to %.1f MiB\n", (double)settled / MIB,
                  (double)process_bytes("VmRSS:") / MIB);
#ifndef __SANITIZE_ADDRESS__ // which holds freed memory back, and finds leaks itself
    assert_true(process_bytes("VmRSS:") < settled + 16 * MIB);
#endif
    model_rig_free(&rig);
}

static bool refuse(void *user, uint64_t done, uint64_t total) {
    (void)user;
    return done < total / 2;
}

static void a_cancelled_load_leaves_nothing(void **state) {
    (void)state;
    model_rig rig = model_rig_create(tiny_llama_desc);
    rig.device = open_device(NULL);
    gnl_error error;
    assert_refused(gnl_model_load(rig.device, &(gnl_model_desc){.path = rig.path, .progress = refuse}, &error), error,
                   GNL_ERROR_CANCELLED, "cancelled");
    model_rig_free(&rig);
}

// The one fails halfway, and the other after its last transfer.
static void a_model_whose_load_failed_runs_nothing(void **state) {
    (void)state;
    llama_desc desc = tiny_llama_desc;
    desc.short_length = 16;
    desc.poisoned = "rope_factors_long.weight";
    model_rig rig = model_rig_create(desc);
    rig.device = open_device(NULL);
    for (int cancels = 0; cancels < 2; cancels++) {
        gnl_error error;
        const gnl_model_desc files = {.path = rig.path, .progress = cancels ? refuse : NULL};
        gnl_model *model = gnl_model_begin_load(rig.device, &files, &error);
        assert_ok(model, error);
        assert_false(gnl_model_finish_load(model, &error));
        assert_contains(error.message, cancels ? "cancelled" : "RoPE");
        assert_refused(reply_briefly(model, &error), error, GNL_ERROR_ARGUMENT, "load it again");
        assert_refused(gnl_model_finish_load(model, &error), error, GNL_ERROR_ARGUMENT, "begin again");
        gnl_model_free(model);
    }
    model_rig_free(&rig);
}

// ---- Fuzzing ----

static uint32_t odd_size(uint64_t *random) {
    static const uint32_t sizes[] = {0,  1,  2,   3,   4,   7,    8,     16,      24,         32,        40,
                                     64, 96, 256, 264, 999, 4097, 65536, 1 << 24, 0x7FC00000, UINT32_MAX};
    return sizes[random_below(random, COUNT_OF(sizes))];
}

// Changes the number after a key, or a size of a tensor. Or spoils the name, so that it is missing.
static void change_a_number(text *image, uint64_t *random) {
    static const char *const names[] = {
        "block_count",   "context_length", "embedding_length", "feed_forward_length", "head_count",
        "head_count_kv", "key_length",     "rms_epsilon",      "token_embd.weight",   "output_norm.weight",
        "attn_q.weight", "attn_k.weight",  "attn_norm.weight", "ffn_down.weight"};
    const char *name = names[random_below(random, COUNT_OF(names))];
    size_t length = strlen(name), at = 0;
    while (at + length + 16 < image->length && memcmp(image->data + at, name, length) != 0)
        at++;
    size_t axis = strstr(name, ".weight") ? random_below(random, 2) : 0;
    if (random_below(random, 4))
        memcpy(image->data + at + length + 4 + axis * 8, &(uint32_t){odd_size(random)}, 4);
    else
        image->data[at] = '?';
}

static void odd_settings_and_shapes_load_or_are_refused(void **state) {
    (void)state;
    static const uint32_t widths[] = {1, 2, 8, 12, 24, 40}, head_sizes[] = {2, 8, 8, 24, 256, 264};
    gnl_device *device = open_device(NULL);
    size_t loaded = 0, replied = 0, rounds = fuzz_rounds(1500);
    for (uint64_t seed = 0; seed < rounds; seed++) {
        uint64_t random = seed;
        llama_desc desc = {.layers = 1, .context = 32, .format = "F16", .hollow = true};
        desc.width = widths[random_below(&random, COUNT_OF(widths))];
        desc.hidden = widths[random_below(&random, COUNT_OF(widths))];
        desc.head_size = head_sizes[random_below(&random, COUNT_OF(head_sizes))];
        desc.heads = 1 + random_below(&random, 3);
        desc.key_heads = 1 + random_below(&random, desc.heads);
        desc.vocabulary = 1 + random_below(&random, 5);
        model_rig rig = model_rig_create(desc);
        text image = read_whole_file(rig.path);
        for (uint32_t changes = random_below(&random, 4); changes > 0; changes--)
            change_a_number(&image, &random);
        write_whole_file(rig.path, (span){image.data, image.length});
        text_free(&image);

        gnl_error error = {0};
        rig.model = gnl_model_load(device, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error);
        // Running compiles a dozen shaders, so only some models do.
        bool runs = rig.model && loaded++ % 16 == 0;
        if (runs && reply_briefly(rig.model, &error))
            replied++;
        else if ((runs || !rig.model) && error.status != GNL_ERROR_FORMAT && error.status != GNL_ERROR_UNSUPPORTED &&
                 error.status != GNL_ERROR_LIMIT)
            fail_msg("seed %llu: %s", (unsigned long long)seed, error.message);
        model_rig_free(&rig);
        assert_int_equal(gnl_device_used_bytes(device), 0);
    }
    print_message("of %zu models, %zu loaded, and %zu were run\n", rounds, loaded, replied);
    assert_true(rounds < 1000 || (replied > 0 && loaded < rounds));
    gnl_device_close(device);
}

// With no stated head size, it is the width over the heads.
static void more_heads_than_columns_is_refused(void **state) {
    (void)state;
    model_rig rig =
        model_rig_create((llama_desc){8, 16, 16, 0, 8, 1, 32, .vocabulary = 4, .format = "F32", .hollow = true});
    rig.device = open_device(NULL);
    gnl_error error;
    assert_refused(gnl_model_load(rig.device, &(gnl_model_desc){.path = rig.path, .no_tokenizer = true}, &error), error,
                   GNL_ERROR_UNSUPPORTED, "heads of size 0");
    model_rig_free(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_large_a_model_is_refused_before_it_takes_memory),
        cmocka_unit_test(too_large_a_context_is_refused_before_it_takes_memory),
        cmocka_unit_test(the_default_context_shrinks_to_fit),
        cmocka_unit_test(a_nan_in_a_gate_of_a_delta_net_is_an_error),
        cmocka_unit_test(a_nan_in_any_weight_is_an_error),
        cmocka_unit_test(loading_fifty_times_leaves_nothing),
        cmocka_unit_test(a_cancelled_load_leaves_nothing),
        cmocka_unit_test(a_model_whose_load_failed_runs_nothing),
        cmocka_unit_test(odd_settings_and_shapes_load_or_are_refused),
        cmocka_unit_test(more_heads_than_columns_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
