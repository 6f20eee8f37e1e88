#include "grammar/token_index.h"

#include "base/numbers.h"
#include "grammar/rules.h"
#include "tokenizer/characters.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { MAX_TRIE_NODES = (1 << 24) - 1 };

typedef struct entry {
    span bytes; // first, for span_compare
    uint32_t token;
} entry;

span token_index_bytes(const token_index *index, int32_t token) {
    span bytes;
    bytes.data = gnl_token_bytes(index->tokenizer, token, &bytes.length);
    if ((uint32_t)token >= index->size || bytes.length > MAX_TRIE_DEPTH ||
        tokenizer_is_marker(index->tokenizer, token) || tokenizer_ends_reply(index->tokenizer, token))
        bytes.length = 0;
    return bytes;
}

bool has_plain_character(uint32_t first, uint32_t last) {
    return last >= ' ' && !(first == last && (first == '"' || first == '\\')) && !(first >= 0x2028 && last <= 0x2029) &&
           !(first >= FIRST_SURROGATE && last < AFTER_SURROGATES);
}

// In characters; 0 if it is not plain.
static size_t plain_length(span bytes) {
    size_t length = 0;
    int32_t code = 0;
    for (size_t at = 0, size = 0; at < bytes.length; at += size, length++)
        if (!(size = character_at(bytes, at, &code)) || !has_plain_character((uint32_t)code, (uint32_t)code))
            return 0;
    return length <= MAX_PLAIN_LENGTH ? length : 0;
}

// The nodes that entry `i` shares with the one before. Tokens with the same bytes each have a last node of their own.
static size_t shared_depth(const entry *entries, size_t i) {
    size_t depth = 0, limit = i ? MIN(entries[i - 1].bytes.length, entries[i].bytes.length - 1) : 0;
    while (depth < limit && entries[i - 1].bytes.data[depth] == entries[i].bytes.data[depth])
        depth++;
    return depth;
}

static bool build_trie(token_index *index, entry *entries, size_t count, trie *built) {
    qsort(entries, count, sizeof *entries, span_compare);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += entries[i].bytes.length - shared_depth(entries, i);
    built->nodes = total <= MAX_TRIE_NODES ? arena_alloc(&index->memory, total, sizeof *built->nodes) : NULL;
    uint32_t path[MAX_TRIE_DEPTH] = {0};
    for (size_t i = 0; built->nodes && i < count; i++) {
        span bytes = entries[i].bytes;
        for (size_t depth = shared_depth(entries, i); depth < bytes.length; depth++) {
            path[depth] = built->count++;
            built->nodes[path[depth]] = (trie_node){.token = depth + 1 == bytes.length ? entries[i].token : index->size,
                                                    .byte = (uint8_t)bytes.data[depth],
                                                    .depth = (uint8_t)depth};
        }
        for (size_t depth = 0; depth < bytes.length; depth++)
            built->nodes[path[depth]].after = built->count;
    }
    return built->nodes != NULL;
}

static bool build(token_index *index, entry *entries) {
    size_t words = index->words;
    index->ends = arena_alloc(&index->memory, words, sizeof(uint32_t));
    index->plain_up_to = arena_alloc(&index->memory, words, (MAX_PLAIN_LENGTH + 1) * sizeof(uint32_t));
    if (!index->ends || !index->plain_up_to)
        return false;
    // Plain tokens fill the entries from the start, and the others from the end.
    size_t plain = 0, others = index->size;
    for (uint32_t token = 0; token < index->size; token++) {
        span bytes = token_index_bytes(index, (int32_t)token);
        size_t length = plain_length(bytes);
        if (bytes.length)
            entries[length ? plain++ : --others] = (entry){bytes, token};
        if (length)
            mask_allow(index->plain_up_to + length * words, token);
        if (tokenizer_ends_reply(index->tokenizer, (int32_t)token))
            mask_allow(index->ends, token);
    }
    for (size_t i = 0; i < MAX_PLAIN_LENGTH * words; i++)
        index->plain_up_to[i + words] |= index->plain_up_to[i];
    return build_trie(index, entries, plain, &index->plain) &&
           build_trie(index, entries + others, index->size - others, &index->others);
}

token_index *token_index_create(const gnl_tokenizer *tokenizer, uint32_t vocabulary, gnl_error *error) {
    token_index *index = malloc(sizeof *index);
    uint32_t size = MIN(vocabulary, tokenizer_size(tokenizer));
    entry *entries = calloc(size + 1, sizeof *entries);
    if (index)
        *index = (token_index){.tokenizer = tokenizer, .size = size, .words = vocabulary / 32 + 1};
    bool ok = (index && entries && build(index, entries)) || FAIL_MEMORY(error);
    free(entries);
    if (!ok)
        token_index_free(index);
    return ok ? index : NULL;
}

void token_index_free(token_index *index) {
    if (index)
        arena_free(&index->memory);
    free(index);
}
