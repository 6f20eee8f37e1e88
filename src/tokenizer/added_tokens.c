#include "tokenizer/added_tokens.h"

#include "tokenizer/characters.h"

bool added_tokens_insert(pair_map *trie, span spelling, int32_t token, gnl_error *error) {
    if (spelling.length > MAX_ADDED_TOKEN_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "added token %d is %zu bytes long and the limit is %d; use another model",
                    token, spelling.length, MAX_ADDED_TOKEN_BYTES);
    // Such a spelling could only match by cutting a character in two.
    if (valid_utf8_length(spelling) < spelling.length)
        return true;
    uint32_t node = 0;
    for (size_t i = 0; i < spelling.length; i++) {
        pair_entry *edge = pair_map_insert(trie, node, (uint8_t)spelling.data[i]);
        if (!edge)
            return FAIL_MEMORY(error);
        if (!edge->order)
            edge->order = (uint32_t)trie->count;
        if (i + 1 == spelling.length && edge->token < 0)
            edge->token = token;
        node = edge->order;
    }
    return true;
}

static bool touches_word(span piece, size_t start, size_t end) {
    int32_t code = 0;
    return (character_before(piece, start, &code) && character_is_word(code)) ||
           (character_at(piece, end, &code) && character_is_word(code));
}

static bool is_wanted(const added_search *search, const token_entry *token, bool untrusted) {
    if (search->prompt && (token->kind == TOKEN_CONTROL || token->marker))
        return !search->normalized && !untrusted;
    return token->normalized == search->normalized && (token->kind != TOKEN_CONTROL || search->control);
}

static added_match longest_at(const added_search *search, span piece, size_t start) {
    added_match best = {start, start, -1};
    bool untrusted = false;
    uint32_t node = 0;
    for (size_t at = start; at < piece.length; at++) {
        const pair_entry *edge = pair_map_find(search->trie, node, (uint8_t)piece.data[at]);
        if (!edge)
            break;
        node = edge->order;
        untrusted = untrusted || (search->untrusted && search->untrusted[at]);
        if (edge->token < 0)
            continue;
        const token_entry *token = &search->words->tokens[edge->token];
        if (is_wanted(search, token, untrusted) && !(token->whole_word && touches_word(piece, start, at + 1)))
            best = (added_match){start, at + 1, edge->token};
    }
    return best;
}

static added_match take_in_space(const token_entry *token, span piece, size_t from, added_match match) {
    int32_t code = 0;
    while (token->strip_left && match.start > from) {
        size_t size = character_before(piece, match.start, &code);
        if (!character_is_space(code))
            break;
        match.start -= size;
    }
    while (token->strip_right && match.end < piece.length) {
        size_t size = character_at(piece, match.end, &code);
        if (!character_is_space(code))
            break;
        match.end += size;
    }
    return match;
}

added_match added_tokens_find(const added_search *search, span piece, size_t from) {
    for (size_t at = from; search->trie->count && at < piece.length; at++) {
        added_match match = longest_at(search, piece, at);
        if (match.token >= 0)
            return take_in_space(&search->words->tokens[match.token], piece, from, match);
    }
    return (added_match){piece.length, piece.length, -1};
}
