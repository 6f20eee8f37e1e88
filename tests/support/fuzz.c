#include "support/fuzz.h"

#include "base/numbers.h"
#include "support/testing.h"

#include <stdlib.h>

enum { FLIP_BIT, SET_BYTE, SET_NUMBER, CUT_END, DELETE, REPEAT, INSERT_WORD, REPLACE_WITH_WORD, EDIT_COUNT };

size_t fuzz_rounds(size_t usual) {
    const char *rounds = getenv("GUNNEL_FUZZ_ROUNDS");
    return rounds && *rounds ? (size_t)strtoull(rounds, NULL, 10) : usual;
}

static void splice(text *bytes, size_t at, size_t removed, span inserted) {
    text result = {0};
    text_append(&result, bytes->data, at);
    text_append(&result, inserted.data, inserted.length);
    text_append(&result, bytes->data + at + removed, bytes->length - at - removed);
    assert_false(result.failed);
    text_free(bytes);
    *bytes = result;
}

// Near a power of two, where counts overflow, or small.
static void set_number(uint64_t *state, text *bytes, size_t at) {
    size_t width = random_below(state, 2) ? 4 : 8;
    uint64_t value = random_below(state, 2) ? (uint64_t)1 << random_below(state, (uint32_t)width * 8) : 0;
    value += (uint64_t)random_below(state, 5) - 2;
    for (size_t i = 0; i < width && at + i < bytes->length; i++)
        bytes->data[at + i] = (char)(value >> (8 * i));
}

static void edit(uint64_t *state, text *bytes, const char *const *words, uint32_t word_count) {
    size_t at = random_below(state, (uint32_t)bytes->length + 1);
    size_t run = 1 + random_below(state, 16);
    run = MIN(run, bytes->length - at);
    uint32_t kind = random_below(state, word_count ? EDIT_COUNT : INSERT_WORD);
    if (kind == FLIP_BIT && run)
        bytes->data[at] = (char)((uint8_t)bytes->data[at] ^ (1U << random_below(state, 8)));
    else if (kind == SET_BYTE && run)
        bytes->data[at] = (char)random_next(state);
    else if (kind == SET_NUMBER)
        set_number(state, bytes, at);
    else if (kind == CUT_END && random_below(state, 4) == 0)
        text_truncate(bytes, at);
    else if (kind == DELETE)
        splice(bytes, at, run, (span){0});
    else if (kind == REPEAT)
        splice(bytes, random_below(state, (uint32_t)bytes->length + 1), 0, (span){bytes->data + at, run});
    else if (word_count && kind >= INSERT_WORD)
        splice(bytes, at, kind == INSERT_WORD ? 0 : MIN(run, 2), span_of(words[random_below(state, word_count)]));
}

text fuzz_mutate(uint64_t *state, span original, const char *const *words) {
    uint32_t word_count = 0;
    while (words && words[word_count])
        word_count++;
    text bytes = {0};
    text_append(&bytes, original.data, original.length);
    assert_false(bytes.failed);
    for (uint32_t edits = 1 + random_below(state, 4); edits; edits--)
        edit(state, &bytes, words, word_count);
    bytes.capacity = MAX(bytes.length, 1);
    char *exact = realloc(bytes.data, bytes.capacity);
    assert_non_null(exact);
    bytes.data = exact;
    return bytes;
}
