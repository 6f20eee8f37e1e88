#include "tokenizer/unigram.h"

#include "base/array.h"
#include "base/numbers.h"
#include "tokenizer/characters.h"

#include <math.h>

#ifdef GNL_CHAT_ONLY // the full web runtime takes over

bool unigram_begin(vocabulary *words, gnl_error *error) {
    (void)words;
    return FAIL(error, GNL_ERROR_UNSUPPORTED, "this build has no Unigram");
}

bool unigram_finish(vocabulary *words, gnl_error *error) {
    return unigram_begin(words, error);
}

bool unigram_add_word(merger *state, span word) {
    return merger_add_word(state, word);
}

#else

enum {
    LONGEST_PIECE = 256,  // time grows with its square
    WINDOW_BYTES = 65536, // a word that offers no place to settle for so long is cut there
    UNKNOWN_PENALTY = 10, // SentencePiece's
};

// The best way to reach a place in the word, by its last token.
typedef struct lattice_node {
    double score;
    int32_t token;   // -1 for a character that has none
    uint16_t length; // of that token; 0 while nothing reaches the place
    uint16_t onward; // of the next token, once the best path is known
} lattice_node;

bool unigram_begin(vocabulary *words, gnl_error *error) {
    words->scores = arena_alloc(&words->memory, words->count, sizeof *words->scores);
    return words->scores || FAIL_MEMORY(error);
}

bool unigram_finish(vocabulary *words, gnl_error *error) {
    double lowest = 0;
    for (uint32_t id = 0; id < words->count; id++) {
        const token_entry *token = &words->tokens[id];
        if (!token->in_model)
            continue;
        if (!isfinite(words->scores[id]) || token->spelling.length > LONGEST_PIECE)
            return FAIL(error, GNL_ERROR_FORMAT,
                        "Unigram token %u has no finite score, or more than %d bytes; download the model again", id,
                        LONGEST_PIECE);
        lowest = fmin(lowest, words->scores[id]);
        words->longest_scored = MAX(words->longest_scored, token->spelling.length);
    }
    words->unknown_score = lowest - UNKNOWN_PENALTY;
    return true;
}

// Of equal paths, the one with the longest last token stays.
static void offer(lattice_node *from, size_t length, int32_t token, double score) {
    lattice_node *to = from + length;
    if (!to->length || from->score + score > to->score)
        *to = (lattice_node){from->score + score, token, (uint16_t)length, 0};
}

// Offers each token that `rest` begins with. Returns the length of the longest.
static size_t offer_tokens(const merger *state, lattice_node *from, span rest, size_t character) {
    const vocabulary *words = state->words;
    size_t longest = character;
    for (size_t length = character; length <= MIN(rest.length, MAX(words->longest_scored, character)); length++) {
        if (length < rest.length && (rest.data[length] & 0xC0) == 0x80)
            continue;
        int32_t token = merger_find(state, (span){rest.data, length});
        if (token < 0 && length > character)
            continue;
        offer(from, length, token, token < 0 ? words->unknown_score : words->scores[token]);
        longest = length;
    }
    return longest;
}

// Fills the lattice up to the first place that every path passes, and returns that place.
static size_t search(const merger *state, span rest) {
    size_t at = 0, reached = 0;
    do {
        int32_t code = 0;
        size_t character = character_at(rest, at, &code);
        size_t longest = offer_tokens(state, state->lattice + at, (span){rest.data + at, rest.length - at}, character);
        reached = MAX(reached, at + longest);
        at += character;
    } while (at < reached && at < WINDOW_BYTES);
    memset(state->lattice + at + 1, 0, (reached - at) * sizeof *state->lattice);
    return at;
}

static bool add_path(merger *state, span rest, size_t end, bool *after_unknown) {
    lattice_node *lattice = state->lattice;
    for (size_t at = end; at; at -= lattice[at].length)
        lattice[at - lattice[at].length].onward = lattice[at].length;
    for (size_t at = 0; at < end; at += lattice[at].onward) {
        span spelling = {rest.data + at, lattice[at].onward};
        if (!merger_add_piece(state, lattice[at + spelling.length].token, spelling, after_unknown))
            return false;
    }
    return true;
}

bool unigram_add_word(merger *state, span word) {
    size_t places = MIN(word.length, WINDOW_BYTES + LONGEST_PIECE) + 1;
    if (!ARRAY_RESERVE(state->lattice, state->lattice_capacity, places))
        return false;
    memset(state->lattice, 0, places * sizeof *state->lattice);
    bool after_unknown = false;
    while (word.length && !merger_is_spent(state)) {
        size_t end = search(state, word);
        if (!add_path(state, word, end, &after_unknown))
            return false;
        // The sum carries on, since its rounding decides ties.
        state->lattice[0].score = state->lattice[end].score;
        memset(state->lattice + 1, 0, end * sizeof *state->lattice);
        word = (span){word.data + end, word.length - end};
    }
    return true;
}

#endif
