#include "chat/tools/literal.h"

#include "base/numbers.h"

static size_t tag_length(const char *at) {
    size_t length = 1;
    if (*at == '[')
        length += strspn(at + 1, "/_ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    while (*at == '<' && at[length] && !strchr("<>" WHITE_SPACE NAME_HOLE, at[length]))
        length += at[length] == BYTE_MARKER ? atom_length(at + length) : 1;
    return length > 1 && at[length] == (*at == '[' ? ']' : '>') ? length + 1 : 0;
}

size_t atom_length(const char *at) {
    if (*at == BYTE_MARKER) {
        const char *end = strchr(at, BYTE_MARKER_END);
        return end ? (size_t)(end - at) + 1 : 1;
    }
    size_t length = tag_length(at);
    if (!length)
        while (is_word_byte(at[length]))
            length++;
    return MAX(length, *at != 0);
}

bool atom_is_markup(const char *at) {
    return *at == BYTE_MARKER || tag_length(at);
}

size_t literal_common_start(const char *a, const char *b) {
    size_t common = 0;
    for (size_t length; (length = atom_length(a + common)); common += length)
        if (length != atom_length(b + common) || memcmp(a + common, b + common, length) != 0)
            break;
    return common;
}

size_t literal_common_end(const char *a, const char *b) {
    size_t a_left = strlen(a), b_left = strlen(b);
    while (a_left != b_left || memcmp(a, b, a_left) != 0) {
        const char **longer = a_left > b_left ? &a : &b;
        size_t length = atom_length(*longer);
        *longer += length;
        *(longer == &a ? &a_left : &b_left) -= length;
    }
    return a_left;
}

static const char *after_optional(const char *at) {
    const char *end = strchr(at, BYTE_OPTIONAL_END);
    return end ? end : at;
}

void literal_write(text *out, const char *literal, span filling, const char *fence) {
    for (const char *at = literal; *at; at++) {
        if (*at == BYTE_OPTIONAL)
            at = after_optional(at);
        else if (*at == BYTE_NAME || *at == BYTE_KEY)
            text_append(out, filling.data, filling.length);
        else if (*at == BYTE_MARKER || *at == BYTE_MARKER_END)
            text_add(out, fence);
        else
            text_append(out, *at == BYTE_ID ? "0" : at, 1);
    }
}

static ptrdiff_t match_from(const char *literal, span bytes, size_t at, span filling);

// A whole match wins over one that has begun.
static ptrdiff_t better(ptrdiff_t a, ptrdiff_t b) {
    return a >= 0 || b == LITERAL_MISSED ? a : b;
}

static ptrdiff_t match_id(const char *rest, span bytes, size_t at, span filling) {
    size_t end = at;
    while (end < bytes.length && (is_word_byte(bytes.data[end]) || bytes.data[end] == '-'))
        end++;
    ptrdiff_t found = end == bytes.length ? LITERAL_BEGUN : LITERAL_MISSED;
    // An id that ends the literal goes on for as long as it can.
    for (; end > at && found < 0 && !(end == bytes.length && !*skip_space(rest)); end--)
        found = better(found, match_from(rest, bytes, end, filling));
    return found;
}

static ptrdiff_t match_from(const char *literal, span bytes, size_t at, span filling) {
    for (; *literal; literal++) {
        if (*literal == BYTE_OPTIONAL)
            return better(match_from(literal + 1, bytes, at, filling),
                          match_from(after_optional(literal) + 1, bytes, at, filling));
        if (is_space(*literal) || (*literal >= BYTE_OPTIONAL_END && *literal <= BYTE_MARKER_END))
            continue;
        while (at < bytes.length && is_space(bytes.data[at]))
            at++;
        if (*literal == BYTE_ID)
            return match_id(literal + 1, bytes, at, filling);
        span expected = *literal == BYTE_NAME || *literal == BYTE_KEY ? filling : (span){literal, 1};
        for (size_t i = 0; i < expected.length; i++, at++)
            if (at == bytes.length || bytes.data[at] != expected.data[i])
                return at == bytes.length ? LITERAL_BEGUN : LITERAL_MISSED;
    }
    return (ptrdiff_t)at;
}

ptrdiff_t literal_match(const char *literal, span bytes, span filling) {
    return match_from(literal, bytes, 0, filling);
}
