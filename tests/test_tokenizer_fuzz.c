// Mutated vocabularies and texts give tokens in range and valid replies, or an error.
#include "base/numbers.h"
#include "support/fuzz.h"
#include "support/testing.h"
#include "support/vocabularies.h"
#include "tokenizer/characters.h"
#include "tokenizer/charsmap.h"
#include "tokenizer/reply_text.h"

#include <jansson.h>
#include <stdlib.h>

// Both files of a folder, written with single quotes.
static const char folder_seed[] =
    "{'tokenizer.json': {'added_tokens': [{'id': 0, 'content': '<s>', 'special': true, 'lstrip': true},"
    " {'id': 9, 'content': 'The', 'rstrip': true, 'single_word': true}, {'id': 10, 'content': '!?'}],"
    "'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFKC'}, {'type': 'Prepend', 'prepend': ' '},"
    " {'type': 'Replace', 'pattern': {'String': '1'}, 'content': 'aa'}]},"
    "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'Digits'}, {'type': 'Punctuation'},"
    " {'type': 'Split', 'pattern': {'Regex': '[a[b]]+|\\\\s*'}, 'behavior': 'MergedWithNext', 'invert': false},"
    " {'type': 'Metaspace', 'replacement': '▁', 'prepend_scheme': 'first'}, {'type': 'ByteLevel'}]},"
    "'post_processor': {'type': 'TemplateProcessing', 'single': [{'SpecialToken': {'id': '<s>'}}, {'Sequence': {}}],"
    " 'special_tokens': {'<s>': {'ids': [0]}}},"
    "'model': {'type': 'BPE', 'unk_token': '<s>', 'byte_fallback': true, 'ignore_merges': true, 'fuse_unk': true,"
    " 'vocab': {'<s>': 0, 'a': 1, 'aa': 2, 'aaa': 3, '<0x73>': 4, '▁': 5, 'Ġ': 6}, 'merges': ['a a', ['aa', 'a']]}},"
    "'tokenizer_config.json': {'bos_token': '<s>', 'eos_token': {'content': '</s>'}, 'add_bos_token': true,"
    " 'added_tokens_decoder': {'11': {'content': '</s>'}}, 'chat_template': [{'name': 'default', 'template': 'x'}]}}";

static const char word_piece_seed[] =
    "{'tokenizer.json': {'added_tokens': [{'id': 0, 'content': '[UNK]', 'special': true}, {'id': 6, 'content': 'The'}],"
    "'normalizer': {'type': 'BertNormalizer', 'lowercase': true, 'strip_accents': null, 'clean_text': true},"
    "'pre_tokenizer': {'type': 'BertPreTokenizer'},"
    "'post_processor': {'type': 'BertProcessing', 'cls': ['a', 1], 'sep': ['!', 5]},"
    "'model': {'type': 'WordPiece', 'unk_token': '[UNK]', 'continuing_subword_prefix': '##',"
    " 'max_input_chars_per_word': 20, 'vocab': {'[UNK]': 0, 'a': 1, '##a': 2, '##aa': 3, '##é': 4, '!': 5}}},"
    "'tokenizer_config.json': {'unk_token': '[UNK]'}}";

static const char unigram_seed[] =
    "{'tokenizer.json': {'added_tokens': [{'id': 0, 'content': '<s>', 'special': true}, {'id': 8, 'content': 'The'}],"
    "'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Strip', 'strip_left': true}, {'type': 'Lowercase'},"
    " {'type': 'Precompiled', 'precompiled_charsmap': 'CAAAAAAAAAAAAAAAYQA='},"
    " {'type': 'Replace', 'pattern': {'Regex': ' {2,}|b*'}, 'content': '▁'}]},"
    "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'WhitespaceSplit'},"
    " {'type': 'Metaspace', 'replacement': '▁'}]},"
    "'post_processor': {'type': 'TemplateProcessing', 'single': [{'Sequence': {}}], 'special_tokens': {'s': {'ids': "
    "[0]}},"
    " 'pair': [{'Sequence': {}}, {'SpecialToken': {'id': 's'}}, {'Sequence': {'type_id': 1}}]},"
    "'model': {'type': 'Unigram', 'unk_id': 1, 'byte_fallback': true, 'vocab': [['<s>', 0], ['<unk>', 0], ['▁', -1],"
    " ['a', -2.5], ['aa', -3], ['▁a', -3], ['é', -4], ['<0x73>', -9]]}},"
    "'tokenizer_config.json': {'unk_token': '<unk>'}}";

static void check_reply(const gnl_tokenizer *tokenizer, gnl_tokens tokens) {
    reply_text *reply = reply_text_create(tokenizer, -1, (const char *[]){"aaaa"}, 1, NULL);
    for (size_t i = 0; i < tokens.count; i++) {
        span out;
        bool stopped = false;
        assert_true(tokens.ids[i] >= 0 && (uint32_t)tokens.ids[i] < tokenizer_size(tokenizer));
        assert_true(reply_text_add(reply, tokens.ids[i], i + 1 == tokens.count, &out, &stopped, NULL));
        assert_int_equal(valid_utf8_length(out), out.length);
    }
    reply_text_free(reply);
    gnl_free(tokens.ids);
}

// Frees the tokenizer, and counts it if it loaded.
static size_t exercise(gnl_tokenizer *tokenizer, const gnl_error *load_error, uint64_t *seed) {
    if (!tokenizer) {
        assert_true(load_error->status != GNL_OK && load_error->message[0]);
        return 0;
    }
    text input = awkward_text(seed, 30);
    gnl_error error;
    gnl_tokens tokens;
    if (gnl_tokenize(tokenizer, input.data, input.length, random_below(seed, 4), &tokens, &error))
        check_reply(tokenizer, tokens);
    else
        assert_int_equal(error.status, GNL_ERROR_LIMIT);
    text_free(&input);
    gnl_tokenizer_free(tokenizer);
    return 1;
}

static void mutated_gguf(void **state) {
    static const char *const words[] = {"<0x", " ", SPACE_MARK, "\xff", "<|end|>", NULL};
    gguf_writer writer = small_gguf(*state);
    text image = gguf_image(&writer);
    uint64_t seed = 1;
    size_t loaded = 0;
    for (size_t round = fuzz_rounds(3000); round > 0; round--) {
        gnl_error error = {0};
        text mutated = fuzz_mutate(&seed, (span){image.data, image.length}, words);
        loaded += exercise(tokenizer_from_image((span){mutated.data, mutated.length}, &error), &error, &seed);
        text_free(&mutated);
    }
    assert_true(loaded > 0);
    text_free(&image);
    gguf_writer_free(&writer);
}

// Changing values rather than bytes gets past the JSON parser.
static json_t *mutated_value(uint64_t *seed, const json_t *old) {
    static const char *const words[] = {"[", "]", "\\", "(", ")", "*", "|", "(?=", "\\K", " ", SPACE_MARK, "a", NULL};
    static const char *const others[] = {
        "null", "true", "false",       "-1", "0",  "3",           "70000",          "9223372036854775807",
        "0.5",  "\"\"", "\"\\u0000\"", "[]", "{}", "\"Removed\"", "\"Contiguous\"", "\"RobertaProcessing\""};
    json_t *made = NULL;
    if (json_string_length(old) && random_below(seed, 2)) {
        text bytes = fuzz_mutate(seed, (span){json_string_value(old), json_string_length(old)}, words);
        made = json_stringn(bytes.data, bytes.length);
        text_free(&bytes);
    }
    return made ? made
                : json_loads(others[random_below(seed, COUNT_OF(others))], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static void mutate_tree(uint64_t *seed, json_t *tree) {
    enum { ONE_IN = 50 };
    for (size_t i = 0; i < json_array_size(tree); i++) {
        mutate_tree(seed, json_array_get(tree, i));
        if (random_below(seed, ONE_IN) == 0)
            json_array_set_new(tree, i, mutated_value(seed, json_array_get(tree, i)));
    }
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        mutate_tree(seed, json_object_iter_value(at));
        if (random_below(seed, ONE_IN) == 0)
            json_object_iter_set_new(tree, at, mutated_value(seed, json_object_iter_value(at)));
    }
}

static text mutated_file(uint64_t *seed, const json_t *files, const char *name) {
    static const char *const words[] = {
        "\"\\u0000\": 8, ", "\\u0000", "\"", "\\", "1000000000000000000000000000000", NULL};
    json_t *tree = json_deep_copy(json_object_get(files, name));
    mutate_tree(seed, tree);
    char *written = json_dumps(tree, 0);
    text made = {0};
    if (random_below(seed, 8) == 0)
        made = fuzz_mutate(seed, span_of(written), words);
    else
        text_add(&made, written);
    free(written);
    json_decref(tree);
    return made;
}

static void mutated_folder(void **state) {
    text quoted = {0};
    append_replacing(span_of(*state), span_of("'"), span_of("\""), &quoted);
    json_t *files = json_loads(quoted.data, 0, NULL);
    assert_non_null(files);
    uint64_t seed = 2;
    size_t loaded = 0;
    for (size_t round = fuzz_rounds(3000); round > 0; round--) {
        text main_file = mutated_file(&seed, files, "tokenizer.json");
        text config = mutated_file(&seed, files, "tokenizer_config.json");
        memory_file folder[] = {{"config.json", span_of("{}")},
                                {"tokenizer.json", {main_file.data, main_file.length}},
                                {"tokenizer_config.json", {config.data, config.length}}};
        gnl_error error = {0};
        loaded += exercise(tokenizer_from_files(folder, COUNT_OF(folder), &error), &error, &seed);
        text_free(&main_file);
        text_free(&config);
    }
    assert_true(loaded > 0);
    json_decref(files);
    text_free(&quoted);
}

// Most units of the trie have a label that the text has, so that searches go deep, in circles and past the end.
static void random_charsmaps(void **state) {
    enum { UNITS = 256 };
    static const char replacements[] = "a\0\xc3\xa9\0\0\xe2\x96\x81 no end";
    (void)state;
    uint64_t seed = 4;
    size_t changed = 0;
    for (size_t round = fuzz_rounds(1000); round > 0; round--) {
        text input = awkward_text(&seed, 10), bytes = {0}, out = {0};
        text_append(&bytes, &(uint32_t){random_below(&seed, 16) ? 4 * UNITS : random_below(&seed, 5 * UNITS)}, 4);
        for (uint32_t i = 0; i < UNITS; i++) {
            uint32_t label = random_below(&seed, 2) ? i : random_below(&seed, sizeof replacements + 1);
            uint32_t links = random_below(&seed, 8) ? random_below(&seed, 64) << 10 : random_below(&seed, 1 << 22) << 9;
            text_append(&bytes, &(uint32_t){label == i ? label | random_below(&seed, 2) << 8 | links : label}, 4);
        }
        text_append(&bytes, replacements, sizeof replacements - 1);
        charsmap map = {.by_graphemes = round % 2};
        if (charsmap_open(&map, (span){bytes.data, bytes.length}, NULL)) {
            charsmap_append(&map, (span){input.data, input.length}, UINT64_MAX, &out);
            span written = {text_string(&out), out.length};
            assert_int_equal(valid_utf8_length(written), written.length);
            changed += !span_equal(written, (span){input.data, input.length});
        }
        text_free(&input);
        text_free(&bytes);
        text_free(&out);
    }
    assert_true(changed > 0);
}

// A prompt that is untrusted from end to end has no control token or marker beyond its BOS.
static void mutated_text(void **state) {
    static const char *const words[] = {"<s>", "<tool_call>", "<|im_end|>", "<unk>", "\xf0\x9f", SPACE_MARK, NULL};
    gnl_tokenizer *tokenizer = small_tokenizer(*state);
    uint64_t seed = 3;
    for (size_t round = fuzz_rounds(3000); round > 0; round--) {
        text original = awkward_text(&seed, 10);
        text input = fuzz_mutate(&seed, (span){original.data, original.length}, words);
        span bytes = {input.data, input.length};
        uint8_t *untrusted = malloc(MAX(input.length, 1));
        memset(untrusted, 1, input.length);
        gnl_tokens tokens;
        bool encoded = tokenizer_encode_prompt(tokenizer, bytes, untrusted, (token_budget){0}, &tokens, NULL);
        assert_int_equal(encoded, valid_utf8_length(bytes) == bytes.length);
        for (size_t i = 1; i < tokens.count; i++)
            assert_true(tokens.ids[i] >= SMALL_ADDED_WORD);
        check_reply(tokenizer, tokens);
        free(untrusted);
        text_free(&input);
        text_free(&original);
    }
    gnl_tokenizer_free(tokenizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutated_gguf),
        cmocka_unit_test_prestate(mutated_gguf, "llama-bpe"),
        cmocka_unit_test_prestate(mutated_folder, (void *)folder_seed),
        cmocka_unit_test_prestate(mutated_folder, (void *)word_piece_seed),
        cmocka_unit_test_prestate(mutated_folder, (void *)unigram_seed),
        cmocka_unit_test(random_charsmaps),
        cmocka_unit_test(mutated_text),
        cmocka_unit_test_prestate(mutated_text, "llama-bpe"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
