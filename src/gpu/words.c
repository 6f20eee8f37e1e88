#include "gpu/words.h"

#include "base/numbers.h"

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_blank(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static span skip(span words, size_t count) {
    return (span){words.data + count, words.length - count};
}

span words_trim(span words) {
    while (words.length > 0 && is_blank(words.data[0]))
        words = skip(words, 1);
    while (words.length > 0 && is_blank(words.data[words.length - 1]))
        words.length--;
    return words;
}

bool words_equal(span a, span b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (lower(a.data[i]) != lower(b.data[i]))
            return false;
    return true;
}

bool words_contain(span whole, span part) {
    for (size_t i = 0; i + part.length <= whole.length; i++)
        if (words_equal((span){whole.data + i, part.length}, part))
            return true;
    return false;
}

bool words_take(span *words, const char *prefix) {
    span wanted = span_of(prefix);
    if (!words_equal((span){words->data, MIN(words->length, wanted.length)}, wanted))
        return false;
    *words = skip(*words, wanted.length);
    return true;
}

bool words_take_number(span *words, uint64_t *number) {
    uint64_t value = 0;
    size_t digits = 0;
    for (; digits < words->length && words->data[digits] >= '0' && words->data[digits] <= '9'; digits++)
        if (!checked_multiply(value, 10, &value) || !checked_add(value, (uint64_t)(words->data[digits] - '0'), &value))
            return false;
    if (digits == 0)
        return false;
    *words = skip(*words, digits);
    *number = value;
    return true;
}
