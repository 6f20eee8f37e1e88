#include "tokenizer/charsmap.h"

#include "base/numbers.h"
#include "tokenizer/characters.h"

#include <utf8proc.h>

#ifdef GNL_CHAT_ONLY // the full web runtime takes over

bool charsmap_open(charsmap *map, span bytes, gnl_error *error) {
    (void)map, (void)bytes;
    return FAIL(error, GNL_ERROR_UNSUPPORTED, "this build has no precompiled normalizer");
}

void charsmap_append(const charsmap *map, span piece, uint64_t most, text *out) {
    (void)map, (void)most;
    text_append(out, piece.data, piece.length);
}

#else

enum { UNIT_BYTES = 4, LONGEST_KEY = 32, LONGEST_REPLACEMENT = 256, LONGEST_WHOLE_GRAPHEME = 5 };

// Zero past the end, which matches no byte.
static uint32_t unit_at(span units, size_t index) {
    uint32_t unit = 0;
    if (index < units.length / UNIT_BYTES)
        memcpy(&unit, units.data + index * UNIT_BYTES, sizeof unit);
    return unit;
}

bool charsmap_open(charsmap *map, span bytes, gnl_error *error) {
    size_t trie_bytes = unit_at(bytes, 0);
    bool whole = bytes.length >= UNIT_BYTES && trie_bytes <= bytes.length - UNIT_BYTES;
    if (whole) {
        map->trie = (span){bytes.data + UNIT_BYTES, trie_bytes};
        map->replacements = (span){map->trie.data + trie_bytes, bytes.length - UNIT_BYTES - trie_bytes};
    }
    return (whole && valid_utf8_length(map->replacements) == map->replacements.length) ||
           FAIL(error, GNL_ERROR_FORMAT, "the tokenizer's precompiled_charsmap is malformed; download the model again");
}

static bool starts_character(span bytes, size_t at) {
    return at == bytes.length || (bytes.data[at] & 0xC0) != 0x80;
}

// False for a rule that would not give whole characters, which only a damaged map has.
static bool find_replacement(const charsmap *map, size_t start, span *replacement) {
    span all = map->replacements;
    if (start >= all.length || !starts_character(all, start))
        return false;
    const char *end = memchr(all.data + start, 0, MIN(all.length - start, LONGEST_REPLACEMENT));
    if (end)
        *replacement = (span){all.data + start, (size_t)(end - all.data) - start};
    return end != NULL;
}

// A unit has a label in its low byte and top bit, whether a key ends there in bit 8, and the way to its children above.
static uint32_t children_of(uint32_t unit) {
    return unit >> 10 << ((unit & 0x200) >> 6);
}

// The length of the start of `key` that has a rule, or 0.
static size_t match(const charsmap *map, span key, span *replacement) {
    size_t matched = 0;
    uint32_t node = children_of(unit_at(map->trie, 0));
    for (size_t i = 0; i < MIN(key.length, LONGEST_KEY) && key.data[i] && !(matched && map->by_graphemes); i++) {
        node ^= (uint8_t)key.data[i];
        uint32_t unit = unit_at(map->trie, node);
        if ((unit & 0x800000FF) != (uint8_t)key.data[i])
            break;
        node ^= children_of(unit);
        if ((unit & 0x100) && starts_character(key, i + 1) &&
            find_replacement(map, unit_at(map->trie, node) & 0x7FFFFFFF, replacement))
            matched = i + 1;
    }
    return matched;
}

static size_t grapheme_length(span rest) {
    int32_t before = 0, code = 0, state = 0;
    size_t length = character_at(rest, 0, &before);
    for (size_t size; (size = character_at(rest, length, &code)) > 0; length += size, before = code)
        if (utf8proc_grapheme_break_stateful(before, code, &state))
            break;
    return length;
}

static void append_by_rules(const charsmap *map, span piece, uint64_t most, text *out) {
    for (size_t at = 0; at < piece.length && out->length <= most;) {
        int32_t code = 0;
        span rest = {piece.data + at, piece.length - at}, character = {rest.data, character_at(rest, 0, &code)};
        span written = character;
        size_t matched = match(map, map->by_graphemes ? character : rest, &written);
        text_append(out, written.data, written.length);
        at += MAX(matched, character.length);
    }
}

void charsmap_append(const charsmap *map, span piece, uint64_t most, text *out) {
    while (piece.length && out->length <= most) {
        span part = {piece.data, map->by_graphemes ? grapheme_length(piece) : piece.length}, replacement;
        if (map->by_graphemes && part.length <= LONGEST_WHOLE_GRAPHEME && match(map, part, &replacement))
            text_append(out, replacement.data, replacement.length);
        else
            append_by_rules(map, part, most, out);
        piece = (span){piece.data + part.length, piece.length - part.length};
    }
}

#endif
