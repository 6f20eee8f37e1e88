#include "tokenizer/vocabulary.h"

#include "base/numbers.h"
#include "tokenizer/characters.h"

#include <stdlib.h>

bool vocabulary_begin(vocabulary *words, size_t count, gnl_error *error) {
    if (count == 0)
        return FAIL(error, GNL_ERROR_FORMAT, "the vocabulary is empty; download the model again");
    if (count > MAX_TOKENS)
        return FAIL(error, GNL_ERROR_LIMIT, "the vocabulary has %zu tokens and the limit is %d; use another model",
                    count, MAX_TOKENS);
    words->index_size = power_of_two_above((uint32_t)count * 3);
    words->index = arena_alloc(&words->memory, words->index_size, sizeof *words->index);
    words->tokens = arena_alloc(&words->memory, count, sizeof *words->tokens);
    if (!words->index || !words->tokens)
        return FAIL_MEMORY(error);
    words->count = (uint32_t)count;
    words->unknown = -1;
    memset(words->byte_tokens, -1, sizeof words->byte_tokens);
    return true;
}

// A slot holds an id plus one. Its other bits repeat the hash, which spares most probes a visit to the token.
static const uint32_t ID_BITS = 2 * MAX_TOKENS - 1;

static uint32_t tag_of(uint64_t hash) {
    return (uint32_t)(hash >> 32) & ~ID_BITS;
}

static uint32_t *slot_of(const vocabulary *words, span spelling, uint64_t hash) {
    for (size_t at = (size_t)hash;; at++) {
        uint32_t *slot = &words->index[at & (words->index_size - 1)];
        if (!*slot ||
            ((*slot & ~ID_BITS) == tag_of(hash) && span_equal(words->tokens[(*slot & ID_BITS) - 1].spelling, spelling)))
            return slot;
    }
}

int32_t vocabulary_find(const vocabulary *words, span spelling) {
    if (spelling.length > words->longest)
        return -1;
    return (int32_t)(*slot_of(words, spelling, span_hash(spelling)) & ID_BITS) - 1;
}

// The byte that "<0x0A>" names, or -1.
static int named_byte(span spelling) {
    if (spelling.length != 6 || memcmp(spelling.data, "<0x", 3) != 0 || spelling.data[5] != '>' ||
        strspn(spelling.data + 3, "0123456789ABCDEF") != 2)
        return -1;
    return (int)strtol(spelling.data + 3, NULL, 16);
}

static void decode(vocabulary *words, uint32_t id, text *out) {
    token_entry *token = &words->tokens[id];
    int byte = words->byte_fallback && token->kind != TOKEN_ADDED ? named_byte(token->spelling) : -1;
    if (byte >= 0) {
        token->kind = TOKEN_BYTE;
        words->byte_tokens[byte] = (int32_t)id;
        text_append(out, &(uint8_t){(uint8_t)byte}, 1);
    } else if (words->space_mark) {
        append_replacing(token->spelling, span_of(SPACE_MARK), span_of(" "), out);
    } else if (!words->byte_alphabet || token->kind == TOKEN_ADDED || !byte_alphabet_decode(token->spelling, out)) {
        text_truncate(out, 0);
        text_append(out, token->spelling.data, token->spelling.length);
    }
}

bool vocabulary_set(vocabulary *words, uint32_t id, span spelling, token_kind kind, text *scratch, gnl_error *error) {
    token_entry *token = &words->tokens[id];
    if (token->spelling.data)
        return FAIL(error, GNL_ERROR_FORMAT, "two tokens have the id %u; download the model again", id);
    if (spelling.length > MAX_TOKEN_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "token %u is %zu bytes long and the limit is %d; use another model", id,
                    spelling.length, MAX_TOKEN_BYTES);
    token->spelling = (span){arena_string(&words->memory, spelling.data, spelling.length), spelling.length};
    if (!token->spelling.data)
        return FAIL_MEMORY(error);
    token->kind = (uint8_t)kind;
    text_truncate(scratch, 0);
    decode(words, id, scratch);
    span bytes = {text_string(scratch), scratch->length};
    token->bytes = token->spelling;
    if (!span_equal(bytes, token->spelling))
        token->bytes = (span){arena_string(&words->memory, bytes.data, bytes.length), bytes.length};
    if (scratch->failed || !token->bytes.data)
        return FAIL_MEMORY(error);
    token->in_model = token->kind == TOKEN_NORMAL;

    // An added token may be spelled like a letter of the byte alphabet, and must not hide it.
    uint64_t hash = span_hash(spelling);
    uint32_t *slot = slot_of(words, spelling, hash);
    if (!*slot || kind == TOKEN_NORMAL)
        *slot = tag_of(hash) | (id + 1);
    words->longest = MAX(words->longest, spelling.length);
    return true;
}

bool vocabulary_reserve_merges(vocabulary *words, size_t count, gnl_error *error) {
    if (count > MAX_MERGES)
        return FAIL(error, GNL_ERROR_LIMIT, "the tokenizer has %zu merges and the limit is %d; use another model",
                    count, MAX_MERGES);
    return pair_map_reserve(&words->merges, count) || FAIL_MEMORY(error);
}

bool merge_rule_parts(span rule, span *left, span *right) {
    const char *space = rule.length > 1 ? memchr(rule.data + 1, ' ', rule.length - 1) : NULL;
    if (!space)
        return false;
    *left = (span){rule.data, (size_t)(space - rule.data)};
    *right = (span){space + 1, rule.length - left->length - 1};
    return true;
}

bool vocabulary_add_merge(vocabulary *words, span left, span right, uint32_t rank, gnl_error *error) {
    int32_t first = vocabulary_find(words, left);
    int32_t second = vocabulary_find(words, right);
    int32_t merged = -1;
    if (first >= 0 && second >= 0) {
        char joined[2 * MAX_TOKEN_BYTES];
        memcpy(joined, left.data, left.length);
        memcpy(joined + left.length, right.data, right.length);
        merged = vocabulary_find(words, (span){joined, left.length + right.length});
    }
    if (merged < 0)
        return FAIL(error, GNL_ERROR_FORMAT,
                    "merge %u ('%.*s' + '%.*s') names a token that is not in the vocabulary; download the model again",
                    rank, (int)MIN(left.length, 64), left.data, (int)MIN(right.length, 64), right.data);
    pair_entry *entry = pair_map_insert(&words->merges, (uint32_t)first, (uint32_t)second);
    if (!entry)
        return FAIL_MEMORY(error);
    entry->order = rank;
    entry->token = merged;
    return true;
}

void vocabulary_free(vocabulary *words) {
    pair_map_free(&words->merges);
    arena_free(&words->memory);
}
