// A model's tokens, and its rules for merging two into one.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "tokenizer/pair_map.h"

enum { MAX_TOKENS = 1 << 21, MAX_MERGES = 1 << 23, MAX_TOKEN_BYTES = 4096 };

typedef enum token_kind {
    TOKEN_UNUSED,
    TOKEN_NORMAL,
    TOKEN_BYTE,    // <0x0A>: one byte of a character that has no token
    TOKEN_ADDED,   // found by its spelling, before any merging
    TOKEN_CONTROL, // likewise, but in trusted text only
} token_kind;

typedef struct token_entry {
    span spelling;
    span bytes;        // what it stands for in a reply
    uint32_t rank;     // SentencePiece merges the lowest first
    uint8_t kind;      // a token_kind
    bool in_model : 1; // merging may produce it
    bool marker : 1;   // an added token that may delimit turns or tool calls
    bool ends_reply : 1;
    bool strip_left : 1, strip_right : 1; // takes in the white space beside it
    bool whole_word : 1;
    bool normalized : 1; // looked for after the normalizers ran
} token_entry;

// Zero is empty.
typedef struct vocabulary {
    arena memory;
    token_entry *tokens;
    uint32_t count;
    uint32_t *index, index_size; // a hash table by spelling
    size_t longest;
    pair_map merges;
    int32_t byte_tokens[256], unknown; // -1 when absent
    bool by_score;                     // SentencePiece: any two pieces that spell a token merge
    bool byte_alphabet, space_mark;    // how tokens are spelled
    bool byte_fallback, fuse_unknown;
    bool whole_words; // a word that is a token needs no merging
    // WordPiece takes the longest token again and again, and has no merges. A longer word is unknown.
    uint32_t word_piece_characters;
    span word_start, word_rest; // what the spellings of a word's first token and of its others begin with
    // Unigram has a score for each token, and no merges either. NULL for the other models.
    double *scores, unknown_score;
    size_t longest_scored;
} vocabulary;

// Makes `count` unused tokens.
bool vocabulary_begin(vocabulary *words, size_t count, gnl_error *error);
// `id` is below the count. Set `byte_alphabet` and `space_mark` first. `scratch` is reused between calls.
bool vocabulary_set(vocabulary *words, uint32_t id, span spelling, token_kind kind, text *scratch, gnl_error *error);
// -1 when absent.
int32_t vocabulary_find(const vocabulary *words, span spelling);

bool vocabulary_reserve_merges(vocabulary *words, size_t count, gnl_error *error);
// Parts a merge that is written as "left right". False if it has no such form.
bool merge_rule_parts(span rule, span *left, span *right);
// Lower ranks merge first.
bool vocabulary_add_merge(vocabulary *words, span left, span right, uint32_t rank, gnl_error *error);

void vocabulary_free(vocabulary *words);
