// The parts of OpenAI's protocol that need no model. oracle/test_completions.py has whole requests.
#include "base/numbers.h"
#include "engine/logprobs.h"
#include "models/model.h"
#include "protocols/openai/embeddings.h"
#include "protocols/openai/errors.h"
#include "protocols/openai/logprobs.h"
#include "support/testing.h"
#undef SHAPE // the GGUF writer has its own
#include "support/vocabularies.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

static void logprobs_are_the_log_softmax_in_order(void **state) {
    (void)state;
    enum { VOCABULARY = SMALL_BYTES + 256 };
    gnl_tokenizer *tokenizer = small_tokenizer("gpt-2");
    uint64_t seed = 2;
    for (uint32_t top = 0; top <= GNL_MAX_TOP_LOGPROBS; top++) {
        float logits[VOCABULARY];
        double sum = 0;
        for (int i = 0; i < VOCABULARY; i++) {
            logits[i] = i % 7 ? 100 + 30 * random_signed(&seed) : -INFINITY;
            sum += exp((double)logits[i]);
        }
        gnl_event event = {.kind = GNL_EVENT_TOKEN, .token = SMALL_BYTES + 0xc3};
        gnl_logprob ranked[GNL_MAX_TOP_LOGPROBS];
        logprobs_rank(&event, logits, VOCABULARY, top, ranked);
        const logprobs_desc desc = {tokenizer, &event, true, 0};
        json_t *logprobs = logprobs_create(true), *likeliest = NULL;
        const char *name = NULL;
        double logprob = 0;
        int byte = 0;
        assert_true(logprobs_add(logprobs, &desc));
        assert_int_equal(json_unpack(logprobs, "{s[{ss sf s[i!] so}!]}", "content", "token", &name, "logprob", &logprob,
                                     "bytes", &byte, "top_logprobs", &likeliest),
                         0);
        assert_string_equal(name, "\\xc3");
        assert_int_equal(byte, 0xc3);
        assert_true(fabs(logprob - (logits[event.token] - log(sum))) < 1e-5);
        assert_int_equal(json_array_size(likeliest), top);
        for (uint32_t rank = 0; rank < top; rank++) {
            double logit = json_real_value(json_object_get(json_array_get(likeliest, rank), "logprob")) + log(sum);
            uint32_t above = 0, reaching = 0;
            for (int i = 0; i < VOCABULARY; i++) {
                above += logits[i] > logit + 1e-5;
                reaching += logits[i] > logit - 1e-5;
            }
            assert_true(above == rank && reaching == rank + 1);
        }
        json_decref(logprobs);
    }
    gnl_tokenizer_free(tokenizer);
}

static void embeddings_take_each_form_of_input(void **state) {
    (void)state;
    static const struct {
        const char *request, *param; // the member that is refused
        size_t count, tokens;
    } cases[] = {
        {"{\"input\": [7, 8, 9], \"model\": \"m\", \"dimensions\": 4}", "", 1, 3},
        {"{\"input\": [[7], [8, 9]], \"user\": \"u\", \"encoding_format\": null}", "", 2, 3},
        {"{\"input\": \"zebra\"}", "", 1, 1},
        {"{\"input\": [\"zebra\", [7]], \"encoding_format\": \"float\"}", "", 2, 2},
        {"{\"input\": \"zebrazebrazebrazebra\", \"truncate\": true}", "", 1, 4},
        {"{\"input\": \"zebrazebrazebrazebra\"}", .param = "input"},
        {"{}", .param = "input"},
        {"{\"input\": []}", .param = "input"},
        {"{\"input\": [7, \"a\"]}", .param = "input"},
        {"{\"input\": [[99999]]}", .param = "input"},
        {"{\"input\": \"a\", \"dimensions\": 2}", .param = "dimensions"},
        {"{\"input\": \"a\", \"encoding_format\": \"hex\"}", .param = "encoding_format"},
    };
    gnl_model model = {.tokenizer = small_tokenizer("gpt-2"), .info = {.vocabulary = 100, .width = 4}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        embeddings_request request;
        api_error error = {0};
        const embeddings_desc desc = {cases[i].request, {.context = 3}, .takes_ids = true};
        bool read = embeddings_request_read(&request, &model, &desc, &error);
        assert_string_equal(error.param, cases[i].param);
        assert_true(read ? request.count == cases[i].count && request.tokens == cases[i].tokens
                         : api_error_status(&error) == 400 && *cases[i].param);
        embeddings_request_free(&request);
    }
    gnl_tokenizer_free(model.tokenizer);
}

static void base64_vectors_equal_openssl(void **state) {
    (void)state;
    const float vectors[] = {1, -0.1F, 3e-9F, 0, 7.25F, -1e20F};
    for (uint32_t width = 1; width <= 3; width++) {
        json_t *reply = embeddings_reply(&(embeddings_request){.count = 2, .base64 = true}, vectors, width, "m");
        unsigned char expected[32];
        EVP_EncodeBlock(expected, (const unsigned char *)(vectors + width), (int)(width * sizeof *vectors));
        const json_t *second = json_array_get(json_object_get(reply, "data"), 1);
        assert_string_equal(json_string_value(json_object_get(second, "embedding")), (char *)expected);
        json_decref(reply);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logprobs_are_the_log_softmax_in_order),
        cmocka_unit_test(embeddings_take_each_form_of_input),
        cmocka_unit_test(base64_vectors_equal_openssl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
