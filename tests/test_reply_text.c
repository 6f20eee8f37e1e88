#include "base/numbers.h"
#include "support/testing.h"
#include "support/vocabularies.h"
#include "tokenizer/characters.h"
#include "tokenizer/reply_text.h"

#define FFFD "\xef\xbf\xbd"

static int set_up(void **state) {
    *state = small_tokenizer(NULL);
    return 0;
}

static int tear_down(void **state) {
    gnl_tokenizer_free(*state);
    return 0;
}

static void assert_adds(reply_text *reply, int32_t token, bool last, const char *expected, bool expect_stop) {
    gnl_error error;
    span out;
    bool stopped = false;
    assert_ok(reply_text_add(reply, token, last, &out, &stopped, &error), error);
    assert_string_equal(out.data, expected);
    assert_int_equal(stopped, expect_stop);
}

// Streams one byte token at a time. Every piece must be valid on its own.
static text stream(const gnl_tokenizer *tokenizer, span bytes, const char *const *stop, size_t stop_count,
                   bool *stopped) {
    gnl_error error;
    reply_text *reply = reply_text_create(tokenizer, SMALL_BYTES, stop, stop_count, &error);
    assert_ok(reply, error);
    text all = {0};
    for (size_t i = 0; i <= bytes.length; i++) {
        span out;
        bool last = i == bytes.length;
        assert_ok(reply_text_add(reply, last ? -1 : SMALL_BYTES + (uint8_t)bytes.data[i], last, &out, stopped, &error),
                  error);
        assert_int_equal(valid_utf8_length(out), out.length);
        text_append(&all, out.data, out.length);
    }
    reply_text_free(reply);
    return all;
}

static void characters_stream_whole(void **state) {
    uint64_t seed = 1;
    bool stopped = false;
    text input = awkward_text(&seed, 5000);
    text output = stream(*state, (span){input.data, input.length}, NULL, 0, &stopped);
    assert_true(span_equal((span){input.data, input.length}, (span){output.data, output.length}));
    assert_false(stopped);
    text_free(&input);
    text_free(&output);
}

// One U+FFFD for each maximal subpart, as in chapter 3 of the Unicode Standard and Python's errors="replace".
static void broken_characters_are_replaced(void **state) {
    static const char *const cases[][2] = {
        {"x\xf1\x80\x80\xe1\x80\xc2y\x80z\x80\xbf!", "x" FFFD FFFD FFFD "y" FFFD "z" FFFD FFFD "!"},
        {"\xc0\xaf\xe0\x80", FFFD FFFD FFFD FFFD},
        {"\xed\xa0\x80", FFFD FFFD FFFD},
        {"\xf4\x91\xff", FFFD FFFD FFFD},
        {"x\xf0\x9f\x98", "x" FFFD},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool stopped = false;
        text output = stream(*state, span_of(cases[i][0]), NULL, 0, &stopped);
        assert_string_equal(output.data, cases[i][1]);
        text_free(&output);
    }
}

static void holds_only_what_may_stop(void **state) {
    reply_text *reply = reply_text_create(*state, SMALL_BYTES, (const char *[]){"", "ra!", "xy"}, 3, NULL);
    assert_adds(reply, SMALL_ADDED_WORD, false, "zeb", false);
    assert_adds(reply, SMALL_BYTES + 'x', false, "ra", false);
    assert_adds(reply, SMALL_ADDED_WORD, false, "xzeb", false);
    assert_adds(reply, SMALL_BYTES + '!', false, "", true);
    assert_adds(reply, SMALL_ADDED_WORD, true, "", true);
    reply_text_free(reply);
}

static void random_word(uint64_t *seed, char *word, size_t length) {
    for (size_t i = 0; i < length; i++)
        word[i] = (char)('a' + random_below(seed, 3));
    word[length] = '\0';
}

static void cuts_at_the_earliest_stop(void **state) {
    uint64_t seed = 2;
    for (size_t round = 0; round < 5000; round++) {
        char whole[32] = {0};
        char stops[3][8];
        random_word(&seed, whole, random_below(&seed, sizeof whole));
        size_t cut = strlen(whole);
        for (size_t i = 0; i < COUNT_OF(stops); i++) {
            random_word(&seed, stops[i], 2 + random_below(&seed, 4));
            const char *found = strstr(whole, stops[i]);
            cut = found ? MIN(cut, (size_t)(found - whole)) : cut;
        }
        bool stopped = false;
        text output = stream(*state, span_of(whole), (const char *[]){stops[0], stops[1], stops[2]}, 3, &stopped);
        assert_int_equal(stopped, cut < strlen(whole));
        whole[cut] = '\0';
        assert_string_equal(output.data, whole);
        text_free(&output);
    }
}

static void drops_only_the_prefix_space(void **state) {
    gnl_tokenizer *byte_level = small_tokenizer("qwen2");
    const struct {
        const gnl_tokenizer *tokenizer;
        int32_t previous;
        const char *first;
    } cases[] = {{*state, SMALL_BOS, ""}, {*state, SMALL_BYTES + 'a', " "}, {byte_level, SMALL_BOS, " "}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reply_text *reply = reply_text_create(cases[i].tokenizer, cases[i].previous, NULL, 0, NULL);
        assert_adds(reply, SMALL_BYTES + ' ', false, cases[i].first, false);
        assert_adds(reply, SMALL_BYTES + ' ', false, " ", false);
        reply_text_free(reply);
    }
    gnl_tokenizer_free(byte_level);
}

static void refuses_a_stop_that_could_cut_a_character(void **state) {
    gnl_error error;
    assert_null(reply_text_create(*state, -1, (const char *[]){"ok", "\xa9"}, 2, &error));
    assert_int_equal(error.status, GNL_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(characters_stream_whole),     cmocka_unit_test(broken_characters_are_replaced),
        cmocka_unit_test(holds_only_what_may_stop),    cmocka_unit_test(cuts_at_the_earliest_stop),
        cmocka_unit_test(drops_only_the_prefix_space), cmocka_unit_test(refuses_a_stop_that_could_cut_a_character),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
