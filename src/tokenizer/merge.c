#include "tokenizer/merge.h"

#include "base/array.h"
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/steps.h"

#include <stdlib.h>

enum { WINDOW_BYTES = 8192 };

// A stretch of the word. It ends where the next begins; the last symbol is empty and marks the end.
typedef struct symbol {
    uint32_t start, previous, next;
    int32_t token;  // -1 for a character that has none
    int32_t merged; // the token that it makes with the next symbol, or -1
    uint32_t rank;  // of that merge
} symbol;

bool merger_add_token(merger *state, int32_t token) {
    if (!ARRAY_RESERVE(state->ids, state->capacity, state->count + 1))
        return false;
    state->ids[state->count++] = token;
    return true;
}

// Plain text must not reach a control token by way of merges either.
static int32_t if_allowed(const merger *state, int32_t id) {
    if (id < 0)
        return -1;
    const token_entry *token = &state->words->tokens[id];
    return token->in_model && token->kind != TOKEN_CONTROL && !(token->marker && state->no_markers) ? id : -1;
}

int32_t merger_find(const merger *state, span spelling) {
    return if_allowed(state, vocabulary_find(state->words, spelling));
}

static bool queue_push(merger *state, uint64_t key) {
    if (!ARRAY_RESERVE(state->queue, state->queue_capacity, state->queue_count + 1))
        return false;
    size_t at = state->queue_count++;
    for (; at && state->queue[(at - 1) / 2] > key; at = (at - 1) / 2)
        state->queue[at] = state->queue[(at - 1) / 2];
    state->queue[at] = key;
    return true;
}

static uint64_t queue_pop(merger *state) {
    uint64_t *queue = state->queue;
    uint64_t least = queue[0];
    uint64_t moved = queue[--state->queue_count];
    size_t at = 0;
    for (size_t child = 1; child < state->queue_count; at = child, child = (2 * at) + 1) {
        child += child + 1 < state->queue_count && queue[child + 1] < queue[child];
        if (queue[child] >= moved)
            break;
        queue[at] = queue[child];
    }
    queue[at] = moved;
    return least;
}

// Queues the merge of a symbol with the next, if there is one. Of equal ranks the leftmost goes first.
static bool propose(merger *state, span word, uint32_t index) {
    const vocabulary *words = state->words;
    symbol *left = &state->symbols[index];
    const symbol *right = &state->symbols[left->next];
    left->merged = -1;
    if (right->start == word.length)
        return true;
    if (words->by_score) {
        left->merged =
            merger_find(state, (span){word.data + left->start, state->symbols[right->next].start - left->start});
        left->rank = left->merged < 0 ? 0 : words->tokens[left->merged].rank;
    } else if (left->token >= 0 && right->token >= 0) {
        const pair_entry *rule = pair_map_find(&words->merges, (uint32_t)left->token, (uint32_t)right->token);
        left->merged = rule ? if_allowed(state, rule->token) : -1;
        left->rank = rule ? rule->order : 0;
    }
    return left->merged < 0 || queue_push(state, (uint64_t)left->rank << 32 | index);
}

static bool has_byte_tokens(const vocabulary *words, span character) {
    for (size_t i = 0; i < character.length; i++)
        if (words->byte_tokens[(uint8_t)character.data[i]] < 0)
            return false;
    return true;
}

static span character_span(span word, size_t at) {
    int32_t code = 0;
    return (span){word.data + at, character_at(word, at, &code)};
}

static bool make_symbols(merger *state, span word) {
    const vocabulary *words = state->words;
    if (!ARRAY_RESERVE(state->symbols, state->symbol_capacity, word.length + 1))
        return false;
    uint32_t count = 0;
    for (uint32_t at = 0; at < word.length;) {
        span character = character_span(word, at);
        int32_t token = merger_find(state, character);
        // A character that the vocabulary cannot write in any way is left out, as it was in training.
        if (token >= 0 || words->by_score || words->unknown >= 0 || has_byte_tokens(words, character)) {
            state->symbols[count] = (symbol){.start = at, .previous = count - 1, .next = count + 1, .token = token};
            count++;
        }
        at += (uint32_t)character.length;
    }
    state->symbols[count] = (symbol){.start = (uint32_t)word.length};
    for (uint32_t i = 0; i < count; i++)
        if (!propose(state, word, i))
            return false;
    return true;
}

static bool merge_symbols(merger *state, span word) {
    while (state->queue_count) {
        uint64_t key = queue_pop(state);
        uint32_t index = (uint32_t)key;
        symbol *left = &state->symbols[index];
        if (left->merged < 0 || left->rank != key >> 32)
            continue; // one of the two has changed since
        symbol *right = &state->symbols[left->next];
        right->merged = -1;
        left->token = left->merged;
        left->next = right->next;
        state->symbols[left->next].previous = index;
        if (!propose(state, word, index) || (index && !propose(state, word, left->previous)))
            return false;
    }
    return true;
}

bool merger_add_piece(merger *state, int32_t token, span spelling, bool *after_unknown) {
    const vocabulary *words = state->words;
    bool unknown = token < 0 && !has_byte_tokens(words, spelling), ok = true;
    if (token >= 0)
        ok = merger_add_token(state, token);
    else if (!unknown)
        for (size_t i = 0; ok && i < spelling.length; i++)
            ok = merger_add_token(state, words->byte_tokens[(uint8_t)spelling.data[i]]);
    else if (words->unknown >= 0 && !(*after_unknown && words->fuse_unknown))
        ok = merger_add_token(state, words->unknown);
    *after_unknown = unknown;
    return ok;
}

// Those that start before `end`.
static bool add_symbols(merger *state, span word, size_t end, bool *after_unknown) {
    bool ok = true;
    for (const symbol *at = state->symbols; ok && at->start < end; at = &state->symbols[at->next])
        ok = merger_add_piece(state, at->token, character_span(word, at->start), after_unknown);
    return ok;
}

static const symbol *symbol_at(const merger *state, size_t place) {
    const symbol *at = state->symbols;
    while (at->start <= place && state->symbols[at->next].start <= place)
        at = &state->symbols[at->next];
    return at;
}

// To SentencePiece a whole text is one word, so a long one is merged a window at a time. Tokens are a text's own if
// each two neighbours are those of their text. So windows join exactly when one begins with a token that the one before
// had in that place. Clears `joined` where they do not, which needs a chain of merges through an eighth of a window.
static bool add_by_windows(merger *state, span rest, size_t window_bytes, bool *joined) {
    bool after_unknown = false;
    int32_t shared = -1;
    for (bool first = true; !merger_is_spent(state); first = false) {
        span window = {rest.data, MIN(rest.length, window_bytes)};
        while (window.length < rest.length && (rest.data[window.length] & 0xC0) == 0x80)
            window.length--;
        if (!make_symbols(state, window) || !merge_symbols(state, window))
            return false;
        *joined = first || state->symbols[0].token == shared;
        if (!*joined || window.length == rest.length)
            return !*joined || add_symbols(state, window, window.length, &after_unknown);
        const symbol *next = symbol_at(state, window.length - window_bytes / 8);
        *joined = next != state->symbols;
        if (!*joined)
            return true;
        if (!add_symbols(state, window, next->start, &after_unknown))
            return false;
        shared = next->token;
        rest = (span){rest.data + next->start, rest.length - next->start};
    }
    *joined = true;
    return true;
}

static bool add_merged(merger *state, span word) {
    size_t before = state->count;
    bool joined = false;
    for (uint64_t window_bytes = WINDOW_BYTES; !joined; window_bytes *= 4) {
        state->count = before;
        if (!add_by_windows(state, word, (size_t)MIN(window_bytes, word.length), &joined))
            return false;
    }
    return true;
}

// The longest token that `rest` begins with, and its length there.
static int32_t longest_piece(const merger *state, span mark, span rest, size_t *length) {
    char spelling[MAX_TOKEN_BYTES + MAX_STEP_STRING];
    *length = MIN(rest.length, state->words->longest);
    memcpy(spelling, mark.data, mark.length);
    memcpy(spelling + mark.length, rest.data, *length);
    for (; *length; --*length) {
        bool whole = *length == rest.length || (rest.data[*length] & 0xC0) != 0x80;
        int32_t token = whole ? merger_find(state, (span){spelling, mark.length + *length}) : -1;
        if (token >= 0)
            return token;
    }
    return -1;
}

static bool add_word_pieces(merger *state, span word) {
    const vocabulary *words = state->words;
    size_t characters = 0, before = state->count;
    for (size_t i = 0; i < word.length; i++)
        characters += (word.data[i] & 0xC0) != 0x80;
    for (size_t at = 0, length = 0; at < word.length; at += length) {
        span mark = at ? words->word_rest : words->word_start, rest = {word.data + at, word.length - at};
        int32_t token = characters > words->word_piece_characters ? -1 : longest_piece(state, mark, rest, &length);
        if (token < 0) {
            state->count = before;
            return words->unknown < 0 || merger_add_token(state, words->unknown);
        }
        if (!merger_add_token(state, token))
            return false;
    }
    return true;
}

bool merger_add_word(merger *state, span word) {
    if (state->words->word_piece_characters)
        return add_word_pieces(state, word);
    int32_t whole = state->words->whole_words ? merger_find(state, word) : -1;
    if (whole >= 0)
        return merger_add_token(state, whole);
    return add_merged(state, word);
}

bool merger_is_spent(const merger *state) {
    return budget_is_exceeded(state->budget, state->count) || budget_is_cancelled(state->budget);
}

void merger_free(merger *state) {
    free(state->ids);
    free(state->symbols);
    free(state->queue);
    free(state->lattice);
}
