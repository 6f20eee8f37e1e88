#include "tokenizer/steps.h"

#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/normal_form.h"

#include <utf8proc.h>

enum { MAX_GROWTH = 24, GROWTH_SLACK = MAX_STEPS * MAX_STEP_STRING };

bool steps_add(step_list *steps, step added, gnl_error *error) {
    if (steps->count == MAX_STEPS)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the tokenizer has more than %d normalizer and pre-tokenizer steps; use another model", MAX_STEPS);
    steps->items[steps->count++] = added;
    return true;
}

static bool add_with_pattern(step_list *steps, step added, span source, bool literal, gnl_error *error) {
    if (!steps_add(steps, added, error))
        return false;
    step *last = &steps->items[steps->count - 1];
    last->pattern = pattern_compile(source, literal, error);
    return last->pattern != NULL;
}

bool steps_add_replace(step_list *steps, span source, span to, gnl_error *error) {
    return add_with_pattern(steps, (step){.kind = STEP_REPLACE, .to = to}, source, false, error);
}

bool steps_add_split(step_list *steps, step added, span source, bool literal, gnl_error *error) {
    added.kind = STEP_SPLIT;
    return add_with_pattern(steps, added, source, literal, error);
}

bool steps_add_bert_normalizer(step_list *steps, character_rules rules, gnl_error *error) {
    step before = {.kind = STEP_CHARACTERS, .characters = {.clean = rules.clean, .space_chinese = rules.space_chinese}};
    step after = {.kind = STEP_CHARACTERS,
                  .characters = {.strip_accents = rules.strip_accents, .lowercase = rules.lowercase}};
    return steps_add(steps, before, error) &&
           (!rules.strip_accents || steps_add(steps, (step){.kind = STEP_UNICODE_FORM}, error)) &&
           steps_add(steps, after, error);
}

bool steps_add_bert_splits(step_list *steps, gnl_error *error) {
    return steps_add_split(steps, (step){.rule = SPLIT_REMOVED}, span_of("\\s+"), false, error) &&
           steps_add_split(steps, (step){0}, span_of(PUNCTUATION_PATTERN), false, error);
}

void steps_free(step_list *steps) {
    for (size_t i = 0; i < steps->count; i++)
        pcre2_code_free(steps->items[i].pattern);
}

static void append_prefixed(const step *prefix, span piece, bool first, text *out) {
    bool present = span_equal((span){piece.data, MIN(piece.length, prefix->to.length)}, prefix->to);
    if (piece.length && (first || !prefix->first_only) && !(present && prefix->unless_present))
        text_append(out, prefix->to.data, prefix->to.length);
    text_append(out, piece.data, piece.length);
}

static bool is_ideograph(int32_t code) {
    static const int32_t ranges[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                                        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

static bool is_dropped(character_rules rules, int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    bool control = category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
                   category == UTF8PROC_CATEGORY_CO || code == 0xFFFD;
    return (rules.clean && control && code != '\t' && code != '\n' && code != '\r') ||
           (rules.strip_accents && category == UTF8PROC_CATEGORY_MN);
}

static void append_characters(character_rules rules, span piece, text *out) {
    int32_t code = 0;
    for (size_t at = 0, size = 0; (size = character_at(piece, at, &code)) > 0; at += size) {
        if (is_dropped(rules, code))
            continue;
        const char *around = rules.space_chinese && is_ideograph(code) ? " " : "";
        int32_t kept = rules.clean && character_is_space(code) ? ' ' : code;
        uint8_t bytes[4];
        text_add(out, around);
        text_append(out, bytes, (size_t)utf8proc_encode_char(rules.lowercase ? utf8proc_tolower(kept) : kept, bytes));
        text_add(out, rules.lowercase && code == 0x130 ? "\xcc\x87" : around); // a dotted I keeps its dot
    }
}

static void append_stripped(const step *strip, span piece, text *out) {
    int32_t code = 0;
    size_t start = 0, end = piece.length;
    for (size_t size; strip->left && (size = character_at(piece, start, &code)) > 0 && character_is_space(code);)
        start += size;
    for (size_t size;
         strip->right && end > start && (size = character_before(piece, end, &code)) > 0 && character_is_space(code);)
        end -= size;
    text_append(out, piece.data + start, end - start);
}

static bool append_matches_replaced(const step *replace, span piece, uint64_t most, text *out, gnl_error *error) {
    pattern_search search = {0};
    size_t copied = 0;
    bool ok = true;
    for (size_t from = 0; piece.length && from <= piece.length && out->length <= most;) {
        ok = pattern_find(replace->pattern, piece, from, &search, error);
        if (!ok || !search.found)
            break;
        // An empty match right after another does not count.
        if (search.end > copied || search.end == 0) {
            text_append(out, piece.data + copied, search.start - copied);
            text_append(out, replace->to.data, replace->to.length);
        }
        int32_t code = 0;
        copied = search.end;
        from = copied + (search.end > search.start ? 0 : MAX(character_at(piece, copied, &code), 1));
    }
    text_append(out, piece.data + copied, piece.length - copied);
    pattern_search_free(&search);
    return ok;
}

bool step_rewrite(const step *rewrite, span piece, bool first, size_t original_length, text *out, gnl_error *error) {
    uint64_t most = ((uint64_t)original_length * MAX_GROWTH) + GROWTH_SLACK;
    bool searched = true;
    text_truncate(out, 0);
    if (rewrite->kind == STEP_UNICODE_FORM)
        normal_form_append(piece, rewrite->compose, rewrite->compatible, out);
    else if (rewrite->kind == STEP_CHARSMAP)
        charsmap_append(&rewrite->map, piece, most, out);
    else if (rewrite->kind == STEP_STRIP)
        append_stripped(rewrite, piece, out);
    else if (rewrite->pattern)
        searched = append_matches_replaced(rewrite, piece, most, out, error);
    else if (rewrite->kind == STEP_REPLACE)
        append_replacing(piece, rewrite->from, rewrite->to, out);
    else if (rewrite->kind == STEP_PREFIX)
        append_prefixed(rewrite, piece, first, out);
    else if (rewrite->kind == STEP_CHARACTERS)
        append_characters(rewrite->characters, piece, out);
    else
        byte_alphabet_encode(piece, out);
    if (out->failed)
        return FAIL_MEMORY(error);
    if (out->length > most)
        return FAIL(error, GNL_ERROR_LIMIT, "the tokenizer makes the text over %d times as long; use another model",
                    MAX_GROWTH);
    return searched;
}
