// Control tokens, prompts, a model's settings, and long or bad input.
#include "base/numbers.h"
#include "support/testing.h"
#include "support/vocabularies.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#define BYTE(b) (SMALL_BYTES + (b))
#define assert_ids(tokens, ...)                                                                                        \
    assert_id_list(tokens, (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))

// NULL is SentencePiece. With "bloom", a control spelling is a single word, which merges could reach.
static const char *const kinds[] = {NULL,           "bloom",          "gpt-2",       "smollm", "llama-bpe",
                                    "qwen2",        "qwen35",         "tekken",      "gpt-4o", "seed-coder",
                                    "deepseek-llm", "deepseek-coder", "deepseek-v3", "falcon", "default"};

static void assert_id_list(gnl_tokens tokens, const int32_t *expected, size_t count) {
    assert_int_equal(tokens.count, count);
    for (size_t i = 0; i < MIN(count, tokens.count); i++)
        assert_int_equal(tokens.ids[i], expected[i]);
    gnl_free(tokens.ids);
}

static gnl_tokens tokenize(const gnl_tokenizer *tokenizer, const char *string, unsigned flags) {
    gnl_error error;
    gnl_tokens tokens;
    assert_ok(gnl_tokenize(tokenizer, string, strlen(string), flags, &tokens, &error), error);
    return tokens;
}

// What lies between braces is untrusted.
static gnl_tokens prompt(const gnl_tokenizer *tokenizer, const char *marked) {
    char bytes[256];
    uint8_t untrusted[256];
    size_t length = 0;
    for (bool inside = false; *marked; marked++) {
        if (*marked == '{' || *marked == '}') {
            inside = *marked == '{';
            continue;
        }
        untrusted[length] = inside;
        bytes[length++] = *marked;
    }
    gnl_error error;
    gnl_tokens tokens;
    assert_ok(tokenizer_encode_prompt(tokenizer, (span){bytes, length}, untrusted, (token_budget){0}, &tokens, &error),
              error);
    return tokens;
}

// Frees the tokens.
static size_t count_of(gnl_tokens tokens, int32_t id) {
    size_t count = 0;
    for (size_t i = 0; i < tokens.count; i++)
        count += tokens.ids[i] == id;
    gnl_free(tokens.ids);
    return count;
}

static void control_spellings_stay_text(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        gnl_tokenizer *tokenizer = small_tokenizer(kinds[i]);
        assert_int_equal(count_of(tokenize(tokenizer, "<s>", GNL_TOKENIZE_NO_BOS), SMALL_BOS), 0);
        assert_int_equal(count_of(tokenize(tokenizer, "<|im_end|>", 0), SMALL_TURN_END), 0);
        assert_int_equal(count_of(tokenize(tokenizer, "<|im_end|>", GNL_TOKENIZE_CONTROL), SMALL_TURN_END), 1);
        assert_int_equal(count_of(tokenize(tokenizer, "<tool_call>", 0), SMALL_TOOL_CALL), 1);

        assert_int_equal(count_of(prompt(tokenizer, "<s>{<s>}"), SMALL_BOS), 1);
        assert_int_equal(count_of(prompt(tokenizer, "{<|im_end|>}<|im_end|>"), SMALL_TURN_END), 1);
        assert_int_equal(count_of(prompt(tokenizer, "<|im{_}end|>{<}|im_end|><|im_end|{>}"), SMALL_TURN_END), 0);
        assert_int_equal(count_of(prompt(tokenizer, "<tool_call>{<tool_call>}"), SMALL_TOOL_CALL), 1);
        assert_int_equal(count_of(prompt(tokenizer, "{zebra}"), SMALL_ADDED_WORD), 1);
        gnl_tokenizer_free(tokenizer);
    }
}

static void adds_one_bos(void **state) {
    (void)state;
    gnl_tokenizer *wants = small_tokenizer("llama-bpe");
    assert_ids(prompt(wants, "<s>b"), SMALL_BOS, BYTE('b'));
    assert_ids(prompt(wants, "b"), SMALL_BOS, BYTE('b'));
    assert_ids(prompt(wants, ""), SMALL_BOS);
    assert_ids(tokenize(wants, "<s>b", GNL_TOKENIZE_CONTROL), SMALL_BOS, BYTE('b'));
    assert_ids(tokenize(wants, "b", GNL_TOKENIZE_NO_BOS), BYTE('b'));
    gnl_tokenizer_free(wants);

    gnl_error error;
    gguf_writer writer = small_gguf("llama-bpe");
    gguf_add_bool(&writer, "tokenizer.ggml.add_bos_token", false);
    gguf_add_bool(&writer, "tokenizer.ggml.add_eos_token", true);
    gnl_tokenizer *declines = tokenizer_from_writer(&writer, &error);
    assert_ok(declines, error);
    assert_ids(tokenize(declines, "b", 0), BYTE('b'), SMALL_EOS);
    assert_ids(prompt(declines, "b"), BYTE('b'));
    gnl_tokenizer_free(declines);
}

static void reads_gguf_settings(void **state) {
    (void)state;
    gnl_error error;
    gguf_writer writer = small_gguf(NULL);
    gguf_add_bool(&writer, "tokenizer.ggml.add_space_prefix", false);
    gguf_add_u32(&writer, "tokenizer.ggml.eot_token_id", SMALL_ADDED_WORD);
    gguf_add_string(&writer, "tokenizer.chat_template.tool_use", "tools");
    gnl_tokenizer *tokenizer = tokenizer_from_writer(&writer, &error);
    assert_ok(tokenizer, error);
    assert_ids(tokenize(tokenizer, "b", 0), SMALL_BOS, BYTE('b'));
    for (int32_t id = -1; id <= (int32_t)tokenizer_size(tokenizer); id++)
        assert_int_equal(tokenizer_ends_reply(tokenizer, id),
                         id == SMALL_EOS || id == SMALL_TURN_END || id == SMALL_ADDED_WORD);
    assert_true(span_is(tokenizer_role_spelling(tokenizer, "eos_token"), "</s>"));
    assert_null(tokenizer_role_spelling(tokenizer, "pad_token").data);
    assert_null(tokenizer_chat_template(tokenizer, false).data);
    assert_true(span_is(tokenizer_chat_template(tokenizer, true), "tools"));
    assert_string_equal(gnl_token_bytes(tokenizer, SMALL_EOS, NULL), "");
    assert_string_equal(gnl_token_bytes(tokenizer, INT32_MAX, NULL), "");
    gnl_tokenizer_free(tokenizer);
}

static void never_guesses_a_pre_tokenizer(void **state) {
    (void)state;
    static const char *const names[][2] = {{"llama-9", "'llama-9'"}, {"qwen", "'qwen'"}, {"", "does not name"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        gnl_error error;
        gguf_writer writer = small_gguf(names[i][0]);
        assert_null(tokenizer_from_writer(&writer, &error));
        assert_int_equal(error.status, GNL_ERROR_UNSUPPORTED);
        assert_non_null(strstr(error.message, names[i][1]));
    }
}

// The JSON in these files is written with single quotes.
static gnl_tokenizer *folder(const char *const files[][2], size_t count, gnl_error *error) {
    memory_file converted[8] = {0};
    text contents[8] = {{0}};
    for (size_t i = 0; i < count; i++) {
        for (const char *at = files[i][1]; *at; at++)
            text_append(&contents[i], *at == '\'' ? "\"" : at, 1);
        converted[i] = (memory_file){files[i][0], {contents[i].data, contents[i].length}};
    }
    gnl_tokenizer *tokenizer = tokenizer_from_files(converted, count, error);
    for (size_t i = 0; i < count; i++)
        text_free(&contents[i]);
    return tokenizer;
}

#define JSON_MODEL "'model': {'type': 'BPE', 'merges': [], 'vocab': {'<': 0, 'a': 1, '>': 2, '</s>': 3, '\\u0000': 4}}"

static void reads_folder_settings(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"tokenizer.json", "{" JSON_MODEL ", 'added_tokens': [{'id': 5, 'content': '[B]', 'special': true}]}"},
        {"config.json", "{'eos_token_id': 7}"},
        {"generation_config.json", "{'eos_token_id': [8, 9, 1000]}"},
        {"special_tokens_map.json", "{'bos_token': {'content': '[B]'}}"},
        {"tokenizer_config.json",
         "{'add_bos_token': true, 'eos_token': '[E]', 'added_tokens_decoder': {"
         "'6': {'content': '[E]', 'special': true}, '10': {'content': '<|eot_id|>'}},"
         "'chat_template': [{'name': 'tool_use', 'template': 'tools'}, {'name': 'default', 'template': 'plain'}]}"},
        {"chat_template.jinja", "newer"},
    };
    gnl_error error;
    gnl_tokenizer *tokenizer = folder(files, COUNT_OF(files) - 1, &error);
    assert_ok(tokenizer, error);
    assert_ids(prompt(tokenizer, "a[E]"), 5, 1, 6);
    for (int32_t id = 0; id < 12; id++)
        assert_int_equal(tokenizer_ends_reply(tokenizer, id), id >= 6 && id <= 10);
    assert_true(span_is(tokenizer_chat_template(tokenizer, false), "plain"));
    assert_true(span_is(tokenizer_chat_template(tokenizer, true), "tools"));
    gnl_tokens tokens;
    assert_ok(gnl_tokenize(tokenizer, "a\0a", 3, 0, &tokens, &error), error);
    assert_ids(tokens, 5, 1, 4, 1);
    gnl_tokenizer_free(tokenizer);

    tokenizer = folder(files, COUNT_OF(files), &error);
    assert_ok(tokenizer, error);
    assert_true(span_is(tokenizer_chat_template(tokenizer, true), "newer"));
    gnl_tokenizer_free(tokenizer);
}

static void normalizing_makes_no_marker(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"tokenizer.json",
         "{" JSON_MODEL ", 'normalizer': {'type': 'NFKC'}, 'added_tokens': [{'id': 5, 'content': '<aa>'}]}"},
        {"config.json", "{}"},
        {"chat_template.json", "{'chat_template': 'plain'}"},
    };
    gnl_error error;
    gnl_tokenizer *tokenizer = folder(files, COUNT_OF(files), &error);
    assert_ok(tokenizer, error);
    assert_ids(tokenize(tokenizer, "＜aa＞", 0), 5);
    assert_ids(prompt(tokenizer, "<aa>{＜aa＞<aa>}"), 5, 0, 1, 1, 2, 0, 1, 1, 2);
    assert_true(span_is(tokenizer_chat_template(tokenizer, true), "plain"));
    gnl_tokenizer_free(tokenizer);
}

static void only_structure_is_kept_from_messages(void **state) {
    (void)state;
    static const char *const words[] = {"<table>", "</td>", "<s>", "<br />",  "<h1>", "C++", "e-mail",
                                        "...",     "<=>",   "[]",  "http://", "👍🏽", "</"};
    static const char *const markers[] = {"<think>",    "</tool_call>", "[INST]", "<|fim_prefix|>",
                                          "<｜User｜>", "<unused9>",    " <PRE>", "<|>",
                                          "###",        "<code>",       "<b>"};
    enum { FIRST = 5, COUNT = COUNT_OF(words) + COUNT_OF(markers) };
    const char *all[COUNT];
    text json = {0};
    text_add(&json, "{" JSON_MODEL ", 'added_tokens': [");
    for (size_t i = 0; i < COUNT; i++) {
        all[i] = i < COUNT_OF(words) ? words[i] : markers[i - COUNT_OF(words)];
        text_printf(&json, "%s{'id': %zu, 'content': '%s'}", i ? "," : "", FIRST + i, all[i]);
    }
    text_add(&json, "]}");
    const char *const files[][2] = {{"tokenizer.json", json.data},
                                    {"tokenizer_config.json", "{'bos_token': '<b>', 'chat_template': '### <code>'}"}};
    gnl_error error;
    gnl_tokenizer *tokenizer = folder(files, COUNT_OF(files), &error);
    assert_ok(tokenizer, error);
    for (size_t i = 0; i < COUNT; i++) {
        char message[64];
        (void)snprintf(message, sizeof message, "{%s}", all[i]);
        assert_ids(prompt(tokenizer, all[i]), (int32_t)(FIRST + i));
        if (count_of(prompt(tokenizer, message), (int32_t)(FIRST + i)) != (i < COUNT_OF(words)))
            fail_msg("%s in a message is taken for %s", all[i], i < COUNT_OF(words) ? "a marker" : "a word");
    }
    gnl_tokenizer_free(tokenizer);
    text_free(&json);
}

static void runaway_pattern_is_an_error(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"tokenizer.json", "{" JSON_MODEL ", 'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '(a|aa)+$'}}}"},
        {"config.json", "{}"},
    };
    static const char input[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa>";
    gnl_error error;
    gnl_tokens tokens;
    gnl_tokenizer *tokenizer = folder(files, COUNT_OF(files), &error);
    assert_ok(tokenizer, error);
    assert_false(gnl_tokenize(tokenizer, input, strlen(input), 0, &tokens, &error));
    assert_int_equal(error.status, GNL_ERROR_LIMIT);
    gnl_tokenizer_free(tokenizer);
}

static void invalid_utf8_is_located(void **state) {
    (void)state;
    static const char *const inputs[] = {"caf\xe9", "caf\xc0\x80", "caf\xed\xa0\x80", "caf\xf4\x90\x80\x80",
                                         "caf\x80!"};
    gnl_tokenizer *tokenizer = small_tokenizer("qwen2");
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        gnl_error error;
        gnl_tokens tokens;
        assert_false(gnl_tokenize(tokenizer, inputs[i], strlen(inputs[i]), 0, &tokens, &error));
        assert_non_null(strstr(error.message, "offset 3"));
        assert_null(tokens.ids);
    }
    gnl_tokenizer_free(tokenizer);
}

static void assert_round_trip(const gnl_tokenizer *tokenizer, const text *input) {
    gnl_error error;
    gnl_tokens tokens;
    assert_ok(gnl_tokenize(tokenizer, input->data, input->length, 0, &tokens, &error), error);
    text output = joined_bytes(tokenizer, tokens);
    size_t prefix = input->length && tokenizer_spaces_after(tokenizer, -1);
    assert_int_equal(output.length, input->length + prefix);
    assert_true(memcmp(output.data + prefix, input->data, input->length) == 0);
    text_free(&output);
    gnl_free(tokens.ids);
}

static void random_text_round_trips(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        gnl_tokenizer *tokenizer = small_tokenizer(kinds[i]);
        for (size_t round = 0; round < 200; round++) {
            text input = awkward_text(&seed, round % 50);
            assert_round_trip(tokenizer, &input);
            text_free(&input);
        }
        gnl_tokenizer_free(tokenizer);
    }
}

// Long enough to overflow a regex stack, or to keep a quadratic step busy for minutes.
static void long_runs_round_trip(void **state) {
    (void)state;
    static const char *const units[] = {"a", "A", " ", "1", "\n", "!", " \n", "字", "\xcc\x81"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        gnl_tokenizer *tokenizer = small_tokenizer(kinds[i]);
        for (size_t j = 0; j < COUNT_OF(units); j++) {
            text input = {0};
            while (input.length < 100000)
                text_add(&input, units[j]);
            text_add(&input, "~");
            assert_round_trip(tokenizer, &input);
            text_free(&input);
        }
        gnl_tokenizer_free(tokenizer);
    }
}

// Each pair of neighbours merges before the pair to its left, so the last character decides every token.
static void merges_reach_across_any_distance(void **state) {
    (void)state;
    enum { LETTERS = 6000, FIRST_LETTER = 0x4e00 };
    text json = {0}, input = {0};
    text_add(&json, "{'model': {'type': 'BPE', 'vocab': {");
    for (int i = 0; i < LETTERS; i++)
        text_printf(&json, "%s'\\u%x': %d, '\\u%x\\u%x': %d", i ? "," : "", FIRST_LETTER + i, 2 * i, FIRST_LETTER + i,
                    FIRST_LETTER + i + 1, 2 * i + 1);
    text_add(&json, "}, 'merges': [");
    for (int i = LETTERS - 2; i >= 0; i--)
        text_printf(&json, "'\\u%x \\u%x'%s", FIRST_LETTER + i, FIRST_LETTER + i + 1, i ? "," : "]}}");
    gnl_error error;
    gnl_tokenizer *tokenizer = folder((const char *const[][2]){{"tokenizer.json", json.data}}, 1, &error);
    assert_ok(tokenizer, error);
    for (size_t letters = 1; letters <= LETTERS; letters++) {
        uint8_t bytes[4];
        text_append(&input, bytes, (size_t)utf8proc_encode_char(FIRST_LETTER + (int32_t)letters - 1, bytes));
        if (letters < LETTERS - 1)
            continue;
        gnl_tokens tokens = tokenize(tokenizer, input.data, 0);
        assert_int_equal(tokens.count, CEIL_DIV(letters, 2));
        for (size_t i = letters % 2; i < tokens.count; i++)
            assert_int_equal(tokens.ids[i], 2 * (2 * i - letters % 2) + 1);
        gnl_free(tokens.ids);
    }
    gnl_tokenizer_free(tokenizer);
    text_free(&json);
    text_free(&input);
}

static void a_budget_ends_the_work(void **state) {
    (void)state;
    static const char *const units[] = {"ab ", "b", "zebra"};
    for (size_t i = 0; i < 2 * COUNT_OF(units); i++) {
        gnl_tokenizer *tokenizer = small_tokenizer(i % 2 ? "llama-bpe" : NULL);
        text input = {0};
        for (size_t count = 0; count < 2 * (size_t)COUNTED_PAST_CONTEXT; count++)
            text_add(&input, units[i / 2]);
        const span bytes = {input.data, input.length};
        atomic_bool cancelled = false;
        const token_budget budget = {100, &cancelled};
        gnl_error error;
        gnl_tokens start, whole = tokenize(tokenizer, input.data, 0);
        assert_ok(tokenizer_encode(tokenizer, bytes, 0, budget, &start, &error), error);
        assert_true(budget_is_exceeded(budget, start.count) && start.count < whole.count * 2 / 3);
        assert_id_list(start, whole.ids, start.count);
        cancelled = true;
        assert_false(tokenizer_encode(tokenizer, bytes, 0, budget, &start, &error));
        assert_int_equal(error.status, GNL_ERROR_CANCELLED);
        gnl_free(whole.ids);
        text_free(&input);
        gnl_tokenizer_free(tokenizer);
    }
}

static void finds_each_of_many_added_tokens(void **state) {
    (void)state;
    enum { FIRST = 5, COUNT = 30000 };
    text json = {0};
    text input = {0};
    text_add(&json, "{" JSON_MODEL ", 'added_tokens': [");
    for (int i = 0; i < COUNT; i++) {
        text_printf(&json, "%s{'id': %d, 'content': '<extra_%d>'}", i ? "," : "", FIRST + i, i);
        text_printf(&input, "<extra_%d>", i);
    }
    text_add(&json, "]}");
    gnl_error error;
    gnl_tokenizer *tokenizer =
        folder((const char *const[][2]){{"tokenizer.json", json.data}, {"config.json", "{}"}}, 2, &error);
    assert_ok(tokenizer, error);
    gnl_tokens tokens = tokenize(tokenizer, input.data, 0);
    assert_int_equal(tokens.count, COUNT);
    for (size_t i = 0; i < tokens.count; i++)
        assert_int_equal(tokens.ids[i], FIRST + i);
    gnl_free(tokens.ids);
    gnl_tokenizer_free(tokenizer);
    text_free(&json);
    text_free(&input);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_spellings_stay_text),
        cmocka_unit_test(adds_one_bos),
        cmocka_unit_test(reads_gguf_settings),
        cmocka_unit_test(never_guesses_a_pre_tokenizer),
        cmocka_unit_test(reads_folder_settings),
        cmocka_unit_test(normalizing_makes_no_marker),
        cmocka_unit_test(only_structure_is_kept_from_messages),
        cmocka_unit_test(runaway_pattern_is_an_error),
        cmocka_unit_test(invalid_utf8_is_located),
        cmocka_unit_test(random_text_round_trips),
        cmocka_unit_test(long_runs_round_trip),
        cmocka_unit_test(merges_reach_across_any_distance),
        cmocka_unit_test(a_budget_ends_the_work),
        cmocka_unit_test(finds_each_of_many_added_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
