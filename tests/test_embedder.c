// Embeddings through the public API. tests/oracle compares their values with transformers.
#include "base/numbers.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"

#include <math.h>

enum { WIDTH = 64, VOCABULARY = 50, CONTEXT = 100, TEXTS = 300 };

static int set_up(void **state) {
    static model_rig rig;
    rig = model_rig_create((llama_desc){WIDTH, 2, 1, 32, 64, 2, CONTEXT, VOCABULARY, "Q8_0", .gemma_window = 9});
    model_rig_open(&rig, (gnl_device_desc){0}, CPU_KERNELS);
    *state = &rig;
    return 0;
}

static int tear_down(void **state) {
    model_rig_free(*state);
    return 0;
}

static gnl_embedder *open_embedder(const model_rig *rig, kernel_choice kernels) {
    gnl_error error;
    model_use_kernels(rig->model, kernels);
    gnl_embedder *embedder = gnl_embedder_create(rig->model, &(gnl_embedder_desc){.pooling = GNL_POOLING_MEAN}, &error);
    assert_ok(embedder, error);
    return embedder;
}

// More texts than a step takes, by the GPU kernels, against single texts by the CPU kernels.
static void a_text_gives_the_same_vector_alone_and_in_a_batch(void **state) {
    static float together[TEXTS][WIDTH];
    test_tokens tokens = random_tokens(*state, 1, MAX_TEST_TOKENS);
    gnl_tokens texts[TEXTS];
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = (gnl_tokens){tokens.ids + i, i % 60 == 15 ? CONTEXT : 1 + i % 4};
    gnl_error error;
    gnl_embedder *embedder = open_embedder(*state, GPU_KERNELS);
    assert_ok(gnl_embed(embedder, texts, TEXTS, together[0], &error), error);
    gnl_embedder_free(embedder);

    embedder = open_embedder(*state, CPU_KERNELS);
    for (size_t i = 0; i < TEXTS; i += 15) {
        float alone[WIDTH];
        assert_ok(gnl_embed(embedder, &texts[i], 1, alone, &error), error);
        double cosine = 0;
        for (size_t column = 0; column < WIDTH; column++)
            cosine += (double)alone[column] * together[i][column];
        assert_true(fabs(cosine - 1) < 2e-3);
    }
    gnl_embedder_free(embedder);
}

static void bad_texts_are_refused_by_their_number(void **state) {
    model_rig *rig = *state;
    gnl_error error;
    assert_refused(gnl_embedder_create(NULL, NULL, &error), error, GNL_ERROR_ARGUMENT, "needs a model");
    assert_refused(gnl_embedder_create(rig->model, NULL, &error), error, GNL_ERROR_ARGUMENT, "how to pool");
    assert_refused(gnl_embedder_create(rig->model, &(gnl_embedder_desc){.pooling = GNL_POOLING_LAST + 1}, &error),
                   error, GNL_ERROR_ARGUMENT, "4 is no gnl_pooling");
    assert_refused(gnl_embedder_create(
                       rig->model, &(gnl_embedder_desc){.pooling = GNL_POOLING_LAST, .context = UINT32_MAX}, &error),
                   error, GNL_ERROR_LIMIT, "at most");

    gnl_embedder *embedder = open_embedder(rig, CPU_KERNELS);
    int32_t ids[CONTEXT + 1] = {0}, outside[] = {1, VOCABULARY};
    float vectors[2 * WIDTH];
    const struct {
        gnl_tokens second;
        gnl_status status;
        const char *message;
    } cases[] = {{{ids, 0}, GNL_ERROR_ARGUMENT, "text 2 is empty"},
                 {{ids, CONTEXT + 1}, GNL_ERROR_LIMIT, "text 2 has 101 tokens"},
                 {{outside, 2}, GNL_ERROR_ARGUMENT, "text 2 has token 50"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const gnl_tokens texts[] = {{ids, 3}, cases[i].second};
        assert_refused(gnl_embed(embedder, texts, 2, vectors, &error), error, cases[i].status, cases[i].message);
    }
    assert_refused(gnl_embed(embedder, NULL, 1, vectors, &error), error, GNL_ERROR_ARGUMENT, "NULL");
    assert_ok(gnl_embed(embedder, NULL, 0, NULL, &error), error);
    gnl_embedder_free(embedder);
}

// Two requests with their own poolings, of which one takes several steps and loses its texts at once.
static void an_engine_gives_the_embedders_vectors(void **state) {
    const model_rig *rig = *state;
    test_tokens tokens = random_tokens(rig, 2, TEXTS + 2), spoiled = tokens;
    gnl_tokens texts[TEXTS];
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = (gnl_tokens){spoiled.ids + i, 1 + i % 2};
    gnl_error error;
    static float expected[TEXTS][WIDTH];
    gnl_embedder *embedder = open_embedder(rig, CPU_KERNELS);
    assert_ok(gnl_embed(embedder, texts, TEXTS, expected[0], &error), error);
    gnl_embedder_free(embedder);

    gnl_engine *engine = gnl_engine_create(rig->model, &(gnl_engine_desc){.use = GNL_USE_EMBEDDINGS}, &error);
    assert_ok(engine, error);
    assert_int_equal(gnl_engine_describe(engine).cache_bytes, 0);
    assert_refused(gnl_reply_start(engine, &(gnl_reply_desc){.prompts = texts, .prompt_count = 1}, &error), error,
                   GNL_ERROR_ARGUMENT, "only embeddings");
    assert_refused(gnl_embedding_start(engine, &(gnl_embedding_desc){texts, .text_count = 1}, &error), error,
                   GNL_ERROR_ARGUMENT, "how to pool");
    gnl_reply *means =
        gnl_embedding_start(engine, &(gnl_embedding_desc){texts, TEXTS, .pooling = GNL_POOLING_MEAN}, &error);
    gnl_reply *first = gnl_embedding_start(
        engine, &(gnl_embedding_desc){&(gnl_tokens){tokens.ids, 9}, 1, .pooling = GNL_POOLING_FIRST}, &error);
    assert_ok(means && first, error);
    memset(spoiled.ids, 0xFF, sizeof spoiled.ids);
    assert_null(gnl_reply_vectors(means));
    gnl_event done;
    assert_ok(gnl_reply_wait(first, &done, &error) && gnl_reply_wait(means, &done, &error), error);
    assert_int_equal(done.usage.prompt_tokens, TEXTS / 2 * 3);
    assert_memory_equal(gnl_reply_vectors(means), expected, sizeof expected);
    // In a decoder, the first token's state is that of the token alone.
    for (size_t column = 0; column < WIDTH; column++)
        assert_true(fabsf(gnl_reply_vectors(first)[column] - expected[0][column]) < 1e-5F);
    gnl_reply_free(first);
    gnl_reply_free(means);
    gnl_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_gives_the_same_vector_alone_and_in_a_batch),
        cmocka_unit_test(an_engine_gives_the_embedders_vectors),
        cmocka_unit_test(bad_texts_are_refused_by_their_number),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
