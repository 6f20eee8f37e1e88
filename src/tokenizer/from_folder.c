// Reads a tokenizer from a Hugging Face folder: tokenizer.json and the files that go with it.
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/tokenizer_json.h"
#include "tokenizer/unigram.h"

#include <stdlib.h>

// jansson refuses NUL in a key, yet a vocabulary may have that token. The noncharacter U+FDEF stands in for it.
#define NUL_STAND_IN_ESCAPE "\\ufdef"
#define NUL_STAND_IN "\xef\xb7\xaf"

enum { MAX_UNUSED_IDS = 1 << 16 };

typedef struct folder {
    gnl_tokenizer *tokenizer;
    json_t *root, *config, *special_tokens, *template_file; // NULL when absent
    bool nul_in_keys;
    text key, scratch;
    gnl_error *error;
} folder;

static void replace_nul_in_keys(text *json) {
    for (char *at = json->data; (at = strchr(at, '"')) != NULL; at++) {
        char *start = at++;
        while (*at && *at != '"')
            at += at[0] == '\\' && at[1] ? 2 : 1;
        if (!*at)
            return;
        if (at[1 + strspn(at + 1, " \t\r\n")] != ':')
            continue;
        for (; start < at; start += *start == '\\' ? 2 : 1)
            if (strncmp(start, "\\u0000", 6) == 0)
                memcpy(start, NUL_STAND_IN_ESCAPE, 6); // NOLINT(bugprone-not-null-terminated-result)
    }
}

static bool parse(folder *files, const checkpoint *source, const char *name, json_t **parsed) {
    span document = checkpoint_document(source, name);
    if (!document.data)
        return true;
    json_error_t problem;
    *parsed = json_loadb(document.data, document.length, JSON_ALLOW_NUL, &problem);
    if (!*parsed && json_error_code(&problem) == json_error_null_byte_in_key) {
        text copy = {0};
        text_append(&copy, document.data, document.length);
        if (!copy.failed) {
            replace_nul_in_keys(&copy);
            *parsed = json_loadb(copy.data, copy.length, JSON_ALLOW_NUL, &problem);
        }
        text_free(&copy);
        files->nul_in_keys = true;
    }
    // Python writes "no length limit" as 10^30, in full. The ids that matter here are exact as reals too.
    if (!*parsed && json_error_code(&problem) == json_error_numeric_overflow && parsed != &files->root)
        *parsed = json_loadb(document.data, document.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (!json_is_object(*parsed))
        return FAIL(files->error, GNL_ERROR_FORMAT, "%s is not a valid JSON object (line %d: %s); download it again",
                    name, *parsed ? 1 : problem.line, *parsed ? "'{' expected" : problem.text);
    return true;
}

static bool check_model(const json_t *model, gnl_error *error) {
    const char *type = json_string_value(json_object_get(model, "type"));
    if (type && strcmp(type, "Unigram") == 0)
        return FAIL_MALFORMED(error, "Unigram vocabulary");
    // Old files leave the type out.
    if (type ? strcmp(type, "BPE") != 0 : !json_object_get(model, "merges"))
        return FAIL(
            error, GNL_ERROR_UNSUPPORTED,
            "tokenizer.json's model '%.64s' is unsupported; use a model with a BPE, WordPiece or Unigram tokenizer",
            type ? type : "without merges");
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (json_string_length(json_object_get(model, affixes[i])))
            return FAIL_UNSUPPORTED(error, "option", affixes[i]);
    if (json_number_value(json_object_get(model, "dropout")) > 0)
        return FAIL_UNSUPPORTED(error, "option", "dropout");
    return true;
}

// The id of an entry of tokenizer_config.json's added_tokens_decoder, or -1.
static json_int_t decoder_id(const char *key) {
    char *end = NULL;
    json_int_t id = strtoll(key, &end, 10);
    return end == key || *end ? -1 : id;
}

static json_int_t id_of(const json_t *value) {
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

typedef struct id_range {
    json_int_t least, greatest, count;
} id_range;

static void include_id(id_range *range, json_int_t id) {
    *range = (id_range){MIN(range->least, id), MAX(range->greatest, id), range->count + 1};
}

static bool begin_vocabulary(folder *files, json_t *vocab) {
    json_int_t listed = (json_int_t)json_array_size(vocab); // Unigram's ids are places in a list
    if (!json_object_size(vocab) && !listed)
        return FAIL_MALFORMED(files->error, "vocabulary");
    json_t *added = json_object_get(files->root, "added_tokens");
    json_t *configured = json_object_get(files->config, "added_tokens_decoder");
    id_range ids = {.greatest = listed - 1, .count = listed};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(vocab, key, value) {
        include_id(&ids, id_of(value));
    }
    json_object_foreach(configured, key, value) {
        include_id(&ids, decoder_id(key));
    }
    for (size_t i = 0; i < json_array_size(added); i++)
        include_id(&ids, id_of(json_object_get(json_array_get(added, i), "id")));
    if (ids.least < 0 || ids.greatest > ids.count + MAX_UNUSED_IDS)
        return FAIL_MALFORMED(files->error, "token id");
    return vocabulary_begin(&files->tokenizer->words, (size_t)(ids.greatest + 1), files->error);
}

static bool read_vocab(folder *files, json_t *vocab) {
    const char *key = NULL;
    json_t *id = NULL;
    json_object_foreach(vocab, key, id) {
        text_truncate(&files->key, 0);
        append_replacing(span_of(key), span_of(files->nul_in_keys ? NUL_STAND_IN : ""), (span){"", 1}, &files->key);
        if (files->key.failed)
            return FAIL_MEMORY(files->error);
        if (!vocabulary_set(&files->tokenizer->words, (uint32_t)id_of(id), (span){files->key.data, files->key.length},
                            TOKEN_NORMAL, &files->scratch, files->error))
            return false;
    }
    return true;
}

static bool read_merges(folder *files, const json_t *merges) {
    vocabulary *words = &files->tokenizer->words;
    if (!json_is_array(merges))
        return FAIL_MALFORMED(files->error, "list of merges");
    if (!vocabulary_reserve_merges(words, json_array_size(merges), files->error))
        return false;
    for (uint32_t rank = 0; rank < json_array_size(merges); rank++) {
        const json_t *rule = json_array_get(merges, rank);
        span left = json_span(json_array_get(rule, 0));
        span right = json_span(json_array_get(rule, 1));
        if (!(left.data && right.data) && !merge_rule_parts(json_span(rule), &left, &right))
            return FAIL_MALFORMED(files->error, "merge");
        if (!vocabulary_add_merge(words, left, right, rank, files->error))
            return false;
    }
    return true;
}

static bool read_added_token(folder *files, uint32_t id, const json_t *added) {
    vocabulary *words = &files->tokenizer->words;
    token_entry *token = &words->tokens[id];
    span content = json_span(json_object_get(added, "content"));
    if (!content.data)
        return FAIL_MALFORMED(files->error, "added token");
    if (token->spelling.data && !span_equal(token->spelling, content)) {
        // A fine-tune renamed a placeholder. The old spelling stays in the index, where it no longer matches.
        if (token->kind != TOKEN_NORMAL)
            return FAIL_MALFORMED(files->error, "list of added tokens, with two of one id");
        *token = (token_entry){0};
    }
    if (!token->spelling.data && !vocabulary_set(words, id, content, TOKEN_ADDED, &files->scratch, files->error))
        return false;
    // A trainer lists the byte tokens that it reserved as special, yet replies need their bytes.
    if (token->kind == TOKEN_BYTE)
        return true;
    bool special = json_flag(added, "special", false);
    token->kind = special ? TOKEN_CONTROL : TOKEN_ADDED;
    token->strip_left = json_flag(added, "lstrip", false);
    token->strip_right = json_flag(added, "rstrip", false);
    token->whole_word = json_flag(added, "single_word", false);
    token->normalized = json_flag(added, "normalized", !special);
    return true;
}

static bool read_added_tokens(folder *files) {
    const json_t *list = json_object_get(files->root, "added_tokens");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *added = json_array_get(list, i);
        if (!read_added_token(files, (uint32_t)id_of(json_object_get(added, "id")), added))
            return false;
    }
    // Some models list their newest tokens in tokenizer_config.json alone.
    json_t *configured = json_object_get(files->config, "added_tokens_decoder");
    const char *key = NULL;
    json_t *added = NULL;
    json_object_foreach(configured, key, added) {
        uint32_t id = (uint32_t)decoder_id(key);
        if (files->tokenizer->words.tokens[id].kind == TOKEN_UNUSED && !read_added_token(files, id, added))
            return false;
    }
    return true;
}

// `value` is a spelling, or an object with one as its content.
static int32_t token_named(const vocabulary *words, const json_t *value) {
    span spelling = json_span(json_is_object(value) ? json_object_get(value, "content") : value);
    return spelling.length ? vocabulary_find(words, spelling) : -1;
}

// Old files leave the type out.
static bool is_word_piece(const json_t *model) {
    span type = json_span(json_object_get(model, "type"));
    return type.data ? span_is(type, "WordPiece") : json_object_get(model, "max_input_chars_per_word") != NULL;
}

static bool read_word_piece(folder *files, const json_t *model) {
    vocabulary *words = &files->tokenizer->words;
    span mark = json_span(json_object_get(model, "continuing_subword_prefix"));
    json_int_t characters = id_of(json_object_get(model, "max_input_chars_per_word"));
    // Time grows with the cube of a word's length.
    if (!mark.data || mark.length > MAX_STEP_STRING || characters < 1 || characters > 512)
        return FAIL_MALFORMED(files->error, "WordPiece prefix, or word length (at most 512)");
    words->word_piece_characters = (uint32_t)characters;
    words->word_start = span_of("");
    return tokenizer_keep(files->tokenizer, mark, &words->word_rest, files->error);
}

static bool read_unigram(folder *files, const json_t *model, json_t *vocab) {
    vocabulary *words = &files->tokenizer->words;
    words->fuse_unknown = true;
    if (!tokenizer_json_steps(files->tokenizer, files->root, files->error) || !begin_vocabulary(files, vocab) ||
        !unigram_begin(words, files->error))
        return false;
    for (uint32_t id = 0; id < json_array_size(vocab); id++) {
        const json_t *entry = json_array_get(vocab, id), *score = json_array_get(entry, 1);
        span spelling = json_span(json_array_get(entry, 0));
        if (!spelling.data || !json_is_number(score))
            return FAIL_MALFORMED(files->error, "vocabulary");
        if (!vocabulary_set(words, id, spelling, TOKEN_NORMAL, &files->scratch, files->error))
            return false;
        words->scores[id] = json_number_value(score);
    }
    json_int_t unknown = id_of(json_object_get(model, "unk_id"));
    words->unknown = unknown >= 0 && unknown < (json_int_t)json_array_size(vocab) ? (int32_t)unknown : -1;
    return unigram_finish(words, files->error) && read_added_tokens(files);
}

static bool read_model(folder *files) {
    const json_t *model = json_object_get(files->root, "model");
    json_t *vocab = json_object_get(model, "vocab");
    vocabulary *words = &files->tokenizer->words;
    words->byte_fallback = json_flag(model, "byte_fallback", false);
    words->fuse_unknown = json_flag(model, "fuse_unk", false);
    words->whole_words = json_flag(model, "ignore_merges", false);
    if (json_is_array(vocab)) // old files leave the type out
        return read_unigram(files, model, vocab);
    bool word_piece = is_word_piece(model);
    if (!(word_piece ? read_word_piece(files, model) : check_model(model, files->error)) ||
        !tokenizer_json_steps(files->tokenizer, files->root, files->error) || !begin_vocabulary(files, vocab) ||
        !read_vocab(files, vocab) || (!word_piece && !read_merges(files, json_object_get(model, "merges"))))
        return false;
    words->unknown = token_named(words, json_object_get(model, "unk_token"));
    return read_added_tokens(files);
}

static int32_t role_token(const folder *files, const checkpoint *source, token_role role) {
    static const char *const id_keys[ROLE_COUNT] = {"bos_token_id", "eos_token_id", "unk_token_id", "pad_token_id"};
    const vocabulary *words = &files->tokenizer->words;
    const json_t *configured = json_object_get(files->config, token_role_name(role));
    const json_t *mapped = json_object_get(files->special_tokens, token_role_name(role));
    // As in transformers, special_tokens_map.json leads only beside an old tokenizer_config.json.
    bool old = !json_object_get(files->config, "added_tokens_decoder");
    if (configured || mapped)
        return token_named(words, mapped && (old || !configured) ? mapped : configured);
    const meta_value *id = checkpoint_meta(source, id_keys[role]);
    return id && id->kind == META_INTEGER && id->integer >= 0 && id->integer < words->count ? (int32_t)id->integer : -1;
}

static bool read_roles(folder *files, const checkpoint *source) {
    gnl_tokenizer *tokenizer = files->tokenizer;
    bool frame_stated = false;
    if (!tokenizer_json_frame(tokenizer, files->root, &frame_stated, files->error))
        return false;
    for (token_role role = 0; role < ROLE_COUNT; role++)
        tokenizer->roles[role] = role_token(files, source, role);
    if (tokenizer->roles[ROLE_BOS] < 0 && tokenizer->before.count)
        tokenizer->roles[ROLE_BOS] = tokenizer->before.ids[0];
    if (!frame_stated && tokenizer->roles[ROLE_BOS] >= 0 && json_flag(files->config, "add_bos_token", false))
        tokenizer->before = (token_frame){{tokenizer->roles[ROLE_BOS]}, 1};
    if (!frame_stated && tokenizer->roles[ROLE_EOS] >= 0 && json_flag(files->config, "add_eos_token", false))
        tokenizer->after = (token_frame){{tokenizer->roles[ROLE_EOS]}, 1};
    tokenizer_mark_ends(tokenizer, checkpoint_meta(source, "eos_token_id"));
    tokenizer_mark_ends(tokenizer, checkpoint_meta(source, "text_config.eos_token_id"));
    tokenizer_mark_ends(tokenizer, checkpoint_meta(source, "generation.eos_token_id"));
    return true;
}

// `templates` is one source, or a list of sources with names.
static span template_named(const json_t *templates, const char *name) {
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *entry = json_array_get(templates, i);
        if (span_is(json_span(json_object_get(entry, "name")), name))
            return json_span(json_object_get(entry, "template"));
    }
    return json_span(strcmp(name, "default") == 0 && json_is_string(templates) ? templates
                                                                               : json_object_get(templates, name));
}

static bool read_templates(folder *files, const checkpoint *source) {
    gnl_tokenizer *tokenizer = files->tokenizer;
    span plain = checkpoint_document(source, "chat_template.jinja");
    span tools = {0};
    if (!plain.length) {
        const json_t *templates = json_object_get(files->config, "chat_template");
        if (!templates || json_is_null(templates))
            templates = json_object_get(files->template_file, "chat_template");
        plain = template_named(templates, "default");
        tools = template_named(templates, "tool_use");
    }
    return (!plain.length || tokenizer_keep(tokenizer, plain, &tokenizer->chat_template, files->error)) &&
           (!tools.length || tokenizer_keep(tokenizer, tools, &tokenizer->tool_template, files->error));
}

// sentence-transformers may lower a text before its tokenizer sees it.
static bool read_lowering(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    const meta_value *lowers = checkpoint_meta(source, "sentence.do_lower_case");
    const step lower = {.kind = STEP_CHARACTERS, .characters = {.lowercase = true}};
    return !lowers || !lowers->integer || steps_add(&tokenizer->steps, lower, error);
}

bool tokenizer_read_folder(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    if (!checkpoint_document(source, "tokenizer.json").data)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "the folder has no tokenizer.json; download it, or write it with transformers' save_pretrained");
    folder files = {.tokenizer = tokenizer, .error = error};
    bool ok = parse(&files, source, "tokenizer.json", &files.root) &&
              parse(&files, source, "tokenizer_config.json", &files.config) &&
              parse(&files, source, "special_tokens_map.json", &files.special_tokens) &&
              parse(&files, source, "chat_template.json", &files.template_file) &&
              read_lowering(tokenizer, source, error) && read_model(&files) && read_roles(&files, source) &&
              read_templates(&files, source);
    json_decref(files.root);
    json_decref(files.config);
    json_decref(files.special_tokens);
    json_decref(files.template_file);
    text_free(&files.key);
    text_free(&files.scratch);
    return ok;
}
