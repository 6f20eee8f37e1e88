// Real vocabularies against the ids that their own tokenizers give.
#include "base/numbers.h"
#include "support/testing.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

static const char *fixture(const char *name, const char *suffix) {
    char path[256];
    (void)snprintf(path, sizeof path, "fixtures/vocab/ggml-vocab-%s.gguf%s", name, suffix);
    return shared_path(path);
}

static gnl_tokenizer *load(const char *name) {
    gnl_error error;
    gnl_tokenizer *tokenizer = gnl_tokenizer_load(fixture(name, ""), &error);
    assert_ok(tokenizer, error);
    return tokenizer;
}

static void gives_the_expected_ids(void **state) {
    static const char separator[] = "\n__ggml_vocab_test__\n";
    gnl_tokenizer *tokenizer = load(*state);
    text inputs = read_whole_file(fixture(*state, ".inp"));
    text outputs = read_whole_file(fixture(*state, ".out"));
    const char *line = outputs.data;
    size_t cases = 0;
    for (const char *at = inputs.data, *end = NULL; (end = strstr(at, separator));
         at = end + strlen(separator), cases++) {
        gnl_error error;
        gnl_tokens tokens;
        assert_ok(gnl_tokenize(tokenizer, at, (size_t)(end - at), GNL_TOKENIZE_NO_BOS, &tokens, &error), error);
        text got = {0};
        for (size_t i = 0; i < tokens.count; i++)
            text_printf(&got, " %d", tokens.ids[i]);
        span expected = {line, strcspn(line, "\n")};
        if (!span_is(expected, text_string(&got)))
            fail_msg("'%.*s' gave%s, not%.*s", (int)(end - at), at, text_string(&got), (int)expected.length, line);
        line += expected.length + 1;
        text_free(&got);
        gnl_free(tokens.ids);
    }
    assert_true(cases > 40);
    assert_ptr_equal(line, outputs.data + outputs.length);
    text_free(&inputs);
    text_free(&outputs);
    gnl_tokenizer_free(tokenizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(gives_the_expected_ids, "gpt-2"),
        cmocka_unit_test_prestate(gives_the_expected_ids, "llama-spm"),
        cmocka_unit_test_prestate(gives_the_expected_ids, "phi-3"),
        cmocka_unit_test_prestate(gives_the_expected_ids, "starcoder"),
        cmocka_unit_test_prestate(gives_the_expected_ids, "bert-bge"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
