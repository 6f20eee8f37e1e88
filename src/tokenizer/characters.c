#include "tokenizer/characters.h"

#include "base/numbers.h"

#include <utf8proc.h>

size_t character_at(span bytes, size_t at, int32_t *code) {
    if (at >= bytes.length)
        return 0;
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)bytes.data + at, (utf8proc_ssize_t)MIN(bytes.length - at, 4), code);
    return size < 0 ? 0 : (size_t)size;
}

size_t character_before(span bytes, size_t at, int32_t *code) {
    for (size_t size = 1; size <= MIN(at, 4); size++)
        if (character_at(bytes, at - size, code) == size)
            return size;
    return 0;
}

bool character_is_space(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool character_is_word(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
           code == 0x200c || code == 0x200d;
}

bool character_is_sign(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_SO && code != 0x2581;
}

// Printable Latin-1 stands for itself. Bytes 0x00-0x20, 0x7f-0xa0 and 0xad follow in order from U+0100.
static int32_t letter_of_byte(uint8_t byte) {
    if (byte <= 0x20)
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

static uint8_t byte_of_letter(int32_t code) {
    if (code == 0x143)
        return 0xad;
    return (uint8_t)(code >= 0x121 ? code - 0x121 + 0x7f : code);
}

// Most bytes are printable ASCII, which both directions copy in runs.
static size_t append_printable(span bytes, size_t at, text *out) {
    size_t end = at;
    while (end < bytes.length && bytes.data[end] > ' ' && bytes.data[end] <= '~')
        end++;
    if (end > at)
        text_append(out, bytes.data + at, end - at);
    return end;
}

void byte_alphabet_encode(span bytes, text *out) {
    for (size_t at = 0; (at = append_printable(bytes, at, out)) < bytes.length; at++) {
        uint8_t letter[4];
        text_append(out, letter, (size_t)utf8proc_encode_char(letter_of_byte((uint8_t)bytes.data[at]), letter));
    }
}

bool byte_alphabet_decode(span spelling, text *out) {
    for (size_t at = 0, size = 0; (at = append_printable(spelling, at, out)) < spelling.length; at += size) {
        int32_t code = 0;
        size = character_at(spelling, at, &code);
        uint8_t byte = byte_of_letter(code);
        if (!size || letter_of_byte(byte) != code)
            return false;
        text_append(out, &byte, 1);
    }
    return true;
}

void append_replacing(span bytes, span from, span to, text *out) {
    size_t copied = 0;
    for (size_t at = 0; from.length && at + from.length <= bytes.length;) {
        if (bytes.data[at] != from.data[0] || memcmp(bytes.data + at, from.data, from.length) != 0) {
            at++;
            continue;
        }
        text_append(out, bytes.data + copied, at - copied);
        text_append(out, to.data, to.length);
        at += from.length;
        copied = at;
    }
    text_append(out, bytes.data + copied, bytes.length - copied);
}
