// What a server with several models decides without a GPU: each one's share of the memory, and which a request is for.
#include "base/numbers.h"
#include "platform/platform.h"
#include "protocols/registry.h"
#include "server/allotment.h"
#include "server/target.h"
#include "support/fuzz.h"
#include "support/testing.h"

#include <jansson.h>
#include <math.h>

static const uint64_t gib = 1024 * MIB;
// Llama 3.1 8B in 4 bits, and a small BERT.
static const model_demand chat = {4600 * MIB, 900 * MIB, .token_bytes = 128 << 10, .length = 131072};
static const model_demand embedder = {130 * MIB, 20 * MIB, .length = 0};

static allotment alone(uint64_t bytes, gnl_device_type type, asked_sizes asked) {
    allotment share;
    allot((memory_pool){bytes, type, bytes}, asked, &chat, 1, &share);
    return share;
}

static void a_lone_model_gets_as_much_context_as_fits(void **state) {
    (void)state;
    allotment share = alone(80 * gib, GNL_DEVICE_DISCRETE, (asked_sizes){0});
    assert_true(share.context == chat.length && share.cache_tokens == 2 * chat.length);
    share = alone(16 * gib, GNL_DEVICE_DISCRETE, (asked_sizes){0});
    assert_true(share.context == share.cache_tokens && share.context % 1024 == 0);
    assert_true(share.bytes > 14 * gib && share.bytes < 15 * gib);
    assert_int_equal(alone(6 * gib, GNL_DEVICE_DISCRETE, (asked_sizes){0}).context,
                     8192); // which its worker then tries
    share = alone(80 * gib, GNL_DEVICE_DISCRETE, (asked_sizes){.context = 1000});
    assert_true(share.context == 1000 && share.cache_tokens == 2048);
    assert_int_equal(alone(80 * gib, GNL_DEVICE_DISCRETE, (asked_sizes){.cache_tokens = 20000}).context, 20000);
}

static void the_systems_own_memory_is_mostly_left_alone(void **state) {
    (void)state;
    assert_int_equal(memory_pool_of(platform_memory_bytes(), GNL_DEVICE_CPU).bytes, platform_memory_bytes() / 2);
    assert_int_equal(alone(16 * gib, GNL_DEVICE_CPU, (asked_sizes){0}).cache_tokens * chat.token_bytes, 4 * gib);
    assert_int_equal(alone(32 * gib, GNL_DEVICE_INTEGRATED, (asked_sizes){0}).cache_tokens * chat.token_bytes, 8 * gib);
}

static void no_context_starves_another_model(void **state) {
    (void)state;
    const model_demand demands[] = {embedder, chat, chat, chat, chat};
    allotment shares[COUNT_OF(demands)];
    for (uint64_t bytes = 8 * gib; bytes <= 96 * gib; bytes += gib)
        for (size_t count = 2; count <= COUNT_OF(demands); count++) {
            allot(memory_pool_of(bytes, GNL_DEVICE_DISCRETE), (asked_sizes){0}, demands, count, shares);
            assert_true(shares[0].bytes + shares[1].bytes <= bytes);
            assert_true(shares[1].context >= (bytes < 10 * gib ? 8192 : 16384));
            assert_true(count == 2 || bytes < 20 * gib || shares[1].bytes + shares[2].bytes <= bytes);
        }
}

// ---- Requests ----

static const offered_model models[] = {{.name = "acme/Tiny-GGUF:Q4_0"}, {.name = "acme/Tiny-GGUF:Q8_0"},
                                       {.name = "acme/embed"},          {.name = "local"},
                                       {.name = "other/local"},         {.name = "acme/big:F16"}};
static const server_desc several = {models, COUNT_OF(models), .keep_alive_seconds = 300};

static void a_name_may_leave_out_what_tells_nothing(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int model;
    } cases[] = {
        {"acme/Tiny-GGUF:Q8_0", 1},
        {"hf:acme/tiny-gguf:q4_0", 0},
        {"hf.co/acme/Tiny-GGUF:Q8_0", 1},
        {"Tiny-GGUF:Q8_0", 1},
        {"embed:latest", 2},
        {"local", 3},
        {"local.gguf", 3},
        {"other/local", 4},
        {"big", 5},
        {"acme/big", 5},
        {"acme/Tiny-GGUF", -1},
        {"acme/big:Q4_0", -1},
        {"../local", -1},
        {"acme", -1},
        {"", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t model = 0;
        api_error error = {0};
        unsigned refusal = target_find(&several, span_of(cases[i].name), &model, &error);
        if ((refusal ? -1 : (int)model) != cases[i].model)
            fail_msg("\"%s\" gave %u and model %u", cases[i].name, refusal, model);
        assert_true(!refusal || (refusal == 404 && strstr(error.cause.message, "acme/embed, local")));
    }
}

static void a_request_with_no_name_goes_to_the_only_model_for_its_path(void **state) {
    (void)state;
    static const offered_model kinds[] = {
        {"ranks", .listing = "{\"meta\": {\"reranking\": true}}"},
        {"embeds", .listing = "{\"meta\": {\"embeddings\": true, \"completions\": true}}"},
        {"hears", .listing = "{\"meta\": {\"transcriptions\": true}}"},
        {"chats", .listing = "{\"meta\": {\"completions\": true}}"},
    };
    static const char *const paths[] = {"/v1/rerank", "/api/embed", "/v1/audio/transcriptions", "/v1/messages"};
    const server_desc desc = {kinds, COUNT_OF(kinds), .keep_alive_seconds = 1};
    for (uint32_t i = 0; i < COUNT_OF(paths); i++) {
        target found;
        assert_int_equal(target_read(&desc, endpoint_find(paths[i]), span_of("{}"), &found, &(api_error){0}), 0);
        assert_int_equal(found.model, i);
    }
}

static void durations_are_read_as_ollama_writes_them(void **state) {
    (void)state;
    static const struct {
        const char *words;
        double seconds;
    } cases[] = {{"0", 0},         {"90", 90},        {"1h30m", 5400}, {"1.5s", 1.5}, {"250ms", 0.25},
                 {"-1", INFINITY}, {"-1m", INFINITY}, {"", -1},        {"m", -1},     {"5 m", -1},
                 {"5d", -1},       {"1e9", -1},       {"0x10", -1},    {"1..2", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = -1;
        assert_int_equal(server_parse_duration(cases[i].words, &seconds), cases[i].seconds >= 0);
        assert_true(seconds == cases[i].seconds);
    }
}

// jansson is the oracle, wherever it takes the body.
static void the_member_is_the_one_that_a_parser_finds(void **state) {
    (void)state;
    static const char body[] =
        "{\"messages\": [{\"model\": \"local\", \"content\": \"\\\\\\\", \\\"model\\\": 1}\"}],\r\n"
        " \"a\": \"model\", \"mod\\u0065l\" : \"embed\", \"keep_alive\": \"1m\", \"z\": {\"model\": [2]}}";
    target found;
    api_error error = {0};
    assert_int_equal(target_read(&several, endpoint_find("/api/generate"), span_of(body), &found, &error), 0);
    assert_true(found.model == 2 && found.keep_alive_seconds == 60);
    uint64_t seed = 1;
    size_t parsed = 0;
    for (size_t round = fuzz_rounds(20000); round; round--) {
        text edited = fuzz_mutate(&seed, span_of(body), (const char *[]){"\"model\":3,", "\\", "\"", "{}", ":", NULL});
        span all = {edited.data, edited.length}, member = target_json_member(all, "model");
        target_read(&several, endpoint_find("/api/generate"), all, &found, &error);
        json_t *whole = json_loadb(all.data ? all.data : "", all.length, 0, NULL);
        json_t *ours = member.data ? json_loadb(member.data, member.length, JSON_DECODE_ANY, NULL) : NULL;
        json_t *theirs = json_object_get(whole, "model");
        assert_true(!whole || (ours ? json_equal(ours, theirs) : !theirs));
        parsed += whole != NULL;
        json_decref(whole);
        json_decref(ours);
        text_free(&edited);
    }
    assert_true(parsed > 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_model_gets_as_much_context_as_fits),
        cmocka_unit_test(the_systems_own_memory_is_mostly_left_alone),
        cmocka_unit_test(no_context_starves_another_model),
        cmocka_unit_test(a_name_may_leave_out_what_tells_nothing),
        cmocka_unit_test(a_request_with_no_name_goes_to_the_only_model_for_its_path),
        cmocka_unit_test(durations_are_read_as_ollama_writes_them),
        cmocka_unit_test(the_member_is_the_one_that_a_parser_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
