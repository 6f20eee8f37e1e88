// What happens to text before merging: normalizers and pre-tokenizers, as one list of steps.
#pragma once

#include "tokenizer/charsmap.h"
#include "tokenizer/pattern.h"

#define PUNCTUATION_PATTERN "[\\p{P}$+<=>^`|~]"

enum { MAX_STEPS = 32, MAX_STEP_STRING = 16 };

typedef enum step_kind {
    STEP_SPLIT,         // cuts a piece into pieces; the others rewrite it
    STEP_UNICODE_FORM,  // NFC and its kin
    STEP_REPLACE,       // `from`, or each match of the pattern, becomes `to`
    STEP_PREFIX,        // puts `to` in front
    STEP_BYTE_ALPHABET, // respells each byte
    STEP_CHARACTERS,    // drops, spaces or lowers single characters, as BERT does
    STEP_CHARSMAP,      // SentencePiece's table of replacements
    STEP_STRIP,         // takes white space off the ends
} step_kind;

// What becomes of a match.
typedef enum split_rule {
    SPLIT_ISOLATED,
    SPLIT_REMOVED,
    SPLIT_WITH_PREVIOUS,
    SPLIT_WITH_NEXT,
    SPLIT_CONTIGUOUS
} split_rule;

typedef struct character_rules {
    bool clean;         // drops control characters, and makes all white space plain
    bool space_chinese; // makes each ideograph a word
    bool strip_accents, lowercase;
} character_rules;

typedef struct step {
    step_kind kind;
    pcre2_code *pattern;
    split_rule rule;
    bool invert;              // a split's rule applies to what lies between matches
    bool compose, compatible; // the C and the K of NFKC
    span from, to;            // these outlive the step
    bool unless_present;      // no prefix for a piece that begins with it
    bool first_only;          // no prefix except at the start of the text
    bool left, right;         // the ends to strip
    character_rules characters;
    charsmap map;
} step;

// Zero is empty.
typedef struct step_list {
    step items[MAX_STEPS];
    size_t count;
    size_t normalizer_count; // these come first, and only rewrite
} step_list;

bool steps_add(step_list *steps, step added, gnl_error *error);
// Both compile `source` into the step's pattern.
bool steps_add_replace(step_list *steps, span source, span to, gnl_error *error);
bool steps_add_split(step_list *steps, step added, span source, bool literal, gnl_error *error);
// BERT's normalizer, and its pre-tokenizer.
bool steps_add_bert_normalizer(step_list *steps, character_rules rules, gnl_error *error);
bool steps_add_bert_splits(step_list *steps, gnl_error *error);
void steps_free(step_list *steps);

// Replaces `out` with `piece`, which is valid UTF-8, as a step other than a split rewrites it.
// Fails if that is longer than any real tokenizer could make a text of `original_length` bytes.
bool step_rewrite(const step *rewrite, span piece, bool first, size_t original_length, text *out, gnl_error *error);
