// Reads a tokenizer from GGUF metadata, with llama.cpp's defaults for absent keys.
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/internal.h"
#include "tokenizer/pre_tokenizers.h"
#include "tokenizer/unigram.h"

#include <ctype.h>

static bool malformed(const char *key, gnl_error *error) {
    return FAIL(error, GNL_ERROR_FORMAT, "the file's %s is missing or malformed; download or convert the model again",
                key);
}

// `data` is NULL when absent.
static span string_of(const checkpoint *source, const char *key) {
    const meta_value *value = checkpoint_meta(source, key);
    return value && value->kind == META_STRING ? value->string : (span){0};
}

static bool flag_of(const checkpoint *source, const char *key, bool otherwise) {
    const meta_value *value = checkpoint_meta(source, key);
    return value && (value->kind == META_BOOL || value->kind == META_INTEGER) ? value->integer != 0 : otherwise;
}

static bool is_array_of(const meta_value *array, meta_kind kind) {
    return array && array->kind == META_ARRAY && (array->count == 0 || meta_item(array, 0).kind == kind);
}

static token_kind kind_of_type(int64_t type) {
    static const token_kind kinds[] = {
        TOKEN_UNUSED, TOKEN_NORMAL, TOKEN_CONTROL /* unknown */, TOKEN_CONTROL, TOKEN_ADDED, TOKEN_UNUSED, TOKEN_BYTE};
    return type >= 0 && type < (int64_t)COUNT_OF(kinds) ? kinds[type] : TOKEN_UNUSED;
}

// Maps floats to integers so that a higher score is a lower rank.
static uint32_t rank_of_score(double score) {
    float single = score == 0 ? 0 : (float)score; // no negative zero
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    return bits >> 31 ? bits : 0x7fffffffU - bits;
}

static bool read_tokens(vocabulary *words, const checkpoint *source, gnl_error *error) {
    const meta_value *tokens = checkpoint_meta(source, "tokenizer.ggml.tokens");
    const meta_value *types = checkpoint_meta(source, "tokenizer.ggml.token_type");
    const meta_value *scores = words->by_score ? checkpoint_meta(source, "tokenizer.ggml.scores") : NULL;
    if (!is_array_of(tokens, META_STRING))
        return malformed("tokenizer.ggml.tokens", error);
    if (types && (!is_array_of(types, META_INTEGER) || types->count < tokens->count))
        return malformed("tokenizer.ggml.token_type", error);
    if (scores &&
        (!(is_array_of(scores, META_REAL) || is_array_of(scores, META_INTEGER)) || scores->count < tokens->count))
        return malformed("tokenizer.ggml.scores", error);
    text scratch = {0};
    bool ok = vocabulary_begin(words, tokens->count, error);
    for (uint32_t id = 0; ok && id < words->count; id++) {
        token_kind kind = types ? kind_of_type(meta_item(types, id).integer) : TOKEN_NORMAL;
        ok = vocabulary_set(words, id, meta_item(tokens, id).string, kind, &scratch, error);
        words->tokens[id].rank = scores ? rank_of_score(meta_item(scores, id).real) : 0;
        if (kind == TOKEN_ADDED)
            words->tokens[id].in_model = true;
    }
    text_free(&scratch);
    return ok;
}

static bool read_merges(vocabulary *words, const checkpoint *source, gnl_error *error) {
    const meta_value *merges = checkpoint_meta(source, "tokenizer.ggml.merges");
    if (!is_array_of(merges, META_STRING))
        return malformed("tokenizer.ggml.merges", error);
    if (!vocabulary_reserve_merges(words, merges->count, error))
        return false;
    // Backwards, so that of two equal merges the first holds.
    for (uint32_t rank = (uint32_t)merges->count; rank-- > 0;) {
        span left;
        span right;
        if (!merge_rule_parts(meta_item(merges, rank).string, &left, &right))
            return malformed("tokenizer.ggml.merges", error);
        if (!vocabulary_add_merge(words, left, right, rank, error))
            return false;
    }
    return true;
}

static bool read_roles(gnl_tokenizer *tokenizer, const checkpoint *source, bool adds_bos, gnl_error *error) {
    static const char *const keys[ROLE_COUNT] = {"tokenizer.ggml.bos_token_id", "tokenizer.ggml.eos_token_id",
                                                 "tokenizer.ggml.unknown_token_id", "tokenizer.ggml.padding_token_id"};
    static const int32_t sentencepiece_ids[ROLE_COUNT] = {1, 2, 0, -1};
    for (token_role role = 0; role < ROLE_COUNT; role++) {
        const meta_value *value = checkpoint_meta(source, keys[role]);
        int64_t id = tokenizer->words.by_score ? sentencepiece_ids[role] : -1;
        if (value) // converters write "none" as -1, signed or not
            id = value->integer == UINT32_MAX ? -1 : value->integer;
        if (value && role <= ROLE_EOS && (value->kind != META_INTEGER || id >= tokenizer->words.count))
            return malformed(keys[role], error);
        tokenizer->roles[role] = id >= 0 && id < tokenizer->words.count ? (int32_t)id : -1;
    }
    if (tokenizer->roles[ROLE_BOS] >= 0 && flag_of(source, "tokenizer.ggml.add_bos_token", adds_bos))
        tokenizer->before = (token_frame){{tokenizer->roles[ROLE_BOS]}, 1};
    if (tokenizer->roles[ROLE_EOS] >= 0 && flag_of(source, "tokenizer.ggml.add_eos_token", false))
        tokenizer->after = (token_frame){{tokenizer->roles[ROLE_EOS]}, 1};
    if (tokenizer->after.count) // as RoBERTa has it
        tokenizer->between = (token_frame){{tokenizer->roles[ROLE_EOS], tokenizer->roles[ROLE_EOS]}, 2};
    tokenizer_mark_ends(tokenizer, checkpoint_meta(source, "tokenizer.ggml.eot_token_id"));
    tokenizer_mark_ends(tokenizer, checkpoint_meta(source, "tokenizer.ggml.eom_token_id"));
    return true;
}

static bool is_phi3(span name) {
    char lower[128] = {0};
    for (size_t i = 0; i < MIN(name.length, sizeof lower - 1); i++)
        lower[i] = (char)tolower((uint8_t)name.data[i]);
    return strstr(lower, "phi-3") || strstr(lower, "phi3");
}

// Phi-3's turn tokens take in the white space after them. GGUF has no key for that, so the model's name must tell.
static void strip_after_turn_tokens(vocabulary *words) {
    for (uint32_t id = 0; id < words->count; id++) {
        span spelling = words->tokens[id].spelling;
        words->tokens[id].strip_right =
            !span_is(spelling, "<unk>") && !span_is(spelling, "<s>") && !span_is(spelling, "<|endoftext|>");
    }
}

static bool mark_spaces(gnl_tokenizer *tokenizer, gnl_error *error) {
    step prefix = {.kind = STEP_PREFIX, .to = span_of(" ")};
    step replace = {.kind = STEP_REPLACE, .from = span_of(" "), .to = span_of(SPACE_MARK)};
    return (!tokenizer->space_prefix || steps_add(&tokenizer->steps, prefix, error)) &&
           steps_add(&tokenizer->steps, replace, error);
}

static bool read_sentencepiece(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    vocabulary *words = &tokenizer->words;
    words->by_score = words->space_mark = words->byte_fallback = words->fuse_unknown = true;
    if (!read_tokens(words, source, error) || !read_roles(tokenizer, source, true, error))
        return false;
    words->unknown = tokenizer->roles[ROLE_UNKNOWN];
    if (is_phi3(string_of(source, "general.name")))
        strip_after_turn_tokens(words);
    tokenizer->space_prefix = flag_of(source, "tokenizer.ggml.add_space_prefix", true);
    return mark_spaces(tokenizer, error);
}

// SentencePiece's spellings, but merged by rank.
static bool read_gemma4(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    vocabulary *words = &tokenizer->words;
    words->space_mark = words->byte_fallback = words->fuse_unknown = true;
    if (!read_tokens(words, source, error) || !read_merges(words, source, error) ||
        !read_roles(tokenizer, source, true, error))
        return false;
    words->unknown = tokenizer->roles[ROLE_UNKNOWN];
    // The model needs it, and the first files of it said otherwise.
    if (tokenizer->roles[ROLE_BOS] >= 0)
        tokenizer->before = (token_frame){{tokenizer->roles[ROLE_BOS]}, 1};
    return steps_add(&tokenizer->steps, (step){.kind = STEP_REPLACE, .from = span_of(" "), .to = span_of(SPACE_MARK)},
                     error);
}

// The id under the key, else that of the usual spelling.
static bool read_frame(const vocabulary *words, const checkpoint *source, const char *key, const char *spelling,
                       token_frame *frame, gnl_error *error) {
    const meta_value *value = checkpoint_meta(source, key);
    int64_t id = value && value->kind == META_INTEGER ? value->integer : vocabulary_find(words, span_of(spelling));
    if (id < 0 || id >= words->count)
        return malformed(key, error);
    *frame = (token_frame){{(int32_t)id}, 1};
    return true;
}

// The converter puts a space mark before each token that starts a word, and takes the ## off the others.
static bool read_word_piece(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    vocabulary *words = &tokenizer->words;
    words->space_mark = true;
    words->word_piece_characters = 100;
    tokenizer->second_type = true;
    words->word_start = span_of(SPACE_MARK);
    words->word_rest = span_of("");
    bool lowercase = flag_of(source, "tokenizer.ggml.normalizer.lowercase", true);
    character_rules rules = {true, true, flag_of(source, "tokenizer.ggml.normalizer.strip_accents", lowercase),
                             lowercase};
    if (!read_tokens(words, source, error) || !read_roles(tokenizer, source, false, error) ||
        !steps_add_bert_normalizer(&tokenizer->steps, rules, error))
        return false;
    words->unknown =
        tokenizer->roles[ROLE_UNKNOWN] >= 0 ? tokenizer->roles[ROLE_UNKNOWN] : vocabulary_find(words, span_of("[UNK]"));
    return steps_add_bert_splits(&tokenizer->steps, error) &&
           read_frame(words, source, "tokenizer.ggml.bos_token_id", "[CLS]", &tokenizer->before, error) &&
           read_frame(words, source, "tokenizer.ggml.seperator_token_id", "[SEP]", &tokenizer->after, error) &&
           read_frame(words, source, "tokenizer.ggml.seperator_token_id", "[SEP]", &tokenizer->between, error);
}

static bool read_charsmap(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    const char *key = "tokenizer.ggml.precompiled_charsmap";
    const meta_value *stored = checkpoint_meta(source, key);
    if (stored && !is_array_of(stored, META_INTEGER))
        return malformed(key, error);
    if (!stored || !stored->count)
        return true;
    uint8_t *bytes = arena_alloc(&tokenizer->words.memory, stored->count, 1);
    if (!bytes)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < stored->count; i++)
        bytes[i] = (uint8_t)meta_item(stored, i).integer;
    step mapping = {.kind = STEP_CHARSMAP};
    return charsmap_open(&mapping.map, (span){(const char *)bytes, stored->count}, error) &&
           steps_add(&tokenizer->steps, mapping, error);
}

static bool read_scores(vocabulary *words, const checkpoint *source, gnl_error *error) {
    const meta_value *scores = checkpoint_meta(source, "tokenizer.ggml.scores");
    if (!is_array_of(scores, META_REAL) || scores->count < words->count)
        return malformed("tokenizer.ggml.scores", error);
    if (!unigram_begin(words, error))
        return false;
    for (uint32_t id = 0; id < words->count; id++)
        words->scores[id] = meta_item(scores, id).real;
    return unigram_finish(words, error);
}

static bool read_unigram(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    vocabulary *words = &tokenizer->words;
    step_list *steps = &tokenizer->steps;
    words->space_mark = words->fuse_unknown = true;
    if (!read_tokens(words, source, error) || !read_scores(words, source, error) ||
        !read_roles(tokenizer, source, false, error) || !read_charsmap(tokenizer, source, error))
        return false;
    words->unknown =
        tokenizer->roles[ROLE_UNKNOWN] >= 0 ? tokenizer->roles[ROLE_UNKNOWN] : vocabulary_find(words, span_of("<unk>"));
    bool by_words = flag_of(source, "tokenizer.ggml.remove_extra_whitespaces", false);
    tokenizer->space_prefix = by_words || flag_of(source, "tokenizer.ggml.add_space_prefix", false);
    return (!by_words || steps_add_split(steps, (step){.rule = SPLIT_REMOVED}, span_of(" "), true, error)) &&
           mark_spaces(tokenizer, error);
}

static bool read_byte_level(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    span name = string_of(source, "tokenizer.ggml.pre");
    if (!name.length)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "the file does not name its pre-tokenizer (tokenizer.ggml.pre); use a newer GGUF of this model, or "
                    "its Hugging Face folder");
    const pre_tokenizer *pre = pre_tokenizer_named(name);
    if (!pre)
        return FAIL(
            error, GNL_ERROR_UNSUPPORTED,
            "the pre-tokenizer '%.*s' (tokenizer.ggml.pre) is unsupported; use the model's Hugging Face folder, "
            "which spells it out",
            (int)MIN(name.length, 64), name.data);
    for (size_t i = 0; i < COUNT_OF(pre->patterns) && pre->patterns[i]; i++)
        if (!steps_add_split(&tokenizer->steps, (step){0}, span_of(pre->patterns[i]), false, error))
            return false;
    tokenizer->words.byte_alphabet = true;
    tokenizer->words.whole_words = pre->whole_words;
    return steps_add(&tokenizer->steps, (step){.kind = STEP_BYTE_ALPHABET}, error) &&
           read_tokens(&tokenizer->words, source, error) && read_merges(&tokenizer->words, source, error) &&
           read_roles(tokenizer, source, pre->adds_bos, error);
}

bool tokenizer_read_gguf(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    span model = string_of(source, "tokenizer.ggml.model");
    if (!model.data)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "the file has no tokenizer (tokenizer.ggml.model); use a GGUF of a language model");
    static const struct {
        const char *name;
        bool (*read)(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error);
    } kinds[] = {{"llama", read_sentencepiece},
                 {"gpt2", read_byte_level},
                 {"gemma4", read_gemma4},
                 {"bert", read_word_piece},
                 {"t5", read_unigram}};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !span_is(model, kinds[kind].name))
        kind++;
    if (kind == COUNT_OF(kinds))
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "the tokenizer '%.*s' is unsupported; use a model with SentencePiece ('llama'), BPE ('gpt2', "
                    "'gemma4'), WordPiece ('bert') or Unigram ('t5')",
                    (int)MIN(model.length, 64), model.data);
    span plain = string_of(source, "tokenizer.chat_template");
    span tools = string_of(source, "tokenizer.chat_template.tool_use");
    return kinds[kind].read(tokenizer, source, error) &&
           (!plain.length || tokenizer_keep(tokenizer, plain, &tokenizer->chat_template, error)) &&
           (!tools.length || tokenizer_keep(tokenizer, tools, &tokenizer->tool_template, error));
}
