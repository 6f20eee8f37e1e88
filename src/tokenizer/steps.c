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

bool steps_add_split(step_list *steps, step added, span source, bool literal, gnl_error *error) {
    if (!steps_add(steps, added, error))
        return false;
    step *split = &steps->items[steps->count - 1];
    split->kind = STEP_SPLIT;
    split->pattern = pattern_compile(source, literal, error);
    return split->pattern != NULL;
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

bool step_rewrite(const step *rewrite, span piece, bool first, size_t original_length, text *out, gnl_error *error) {
    text_truncate(out, 0);
    if (rewrite->kind == STEP_UNICODE_FORM)
        normal_form_append(piece, rewrite->compose, rewrite->compatible, out);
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
    if (out->length > ((uint64_t)original_length * MAX_GROWTH) + GROWTH_SLACK)
        return FAIL(error, GNL_ERROR_LIMIT, "the tokenizer makes the text over %d times as long; use another model",
                    MAX_GROWTH);
    return true;
}
