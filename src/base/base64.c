#include "base/base64.h"

#include "base/numbers.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(span bytes, text *out) {
    for (size_t at = 0; at < bytes.length; at += 3) {
        uint8_t group[3] = {0};
        size_t count = MIN(bytes.length - at, 3);
        memcpy(group, bytes.data + at, count);
        uint32_t bits = (uint32_t)group[0] << 16 | (uint32_t)group[1] << 8 | group[2];
        char digits[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            digits[i] = alphabet[bits >> (18 - 6 * i) & 63];
        text_append(out, digits, sizeof digits);
    }
}

enum { SPACE = 64, PADDING, FOREIGN };

static void fill_values(uint8_t values[256]) {
    memset(values, FOREIGN, 256);
    for (uint8_t value = 0; value < 64; value++)
        values[(uint8_t)alphabet[value]] = value;
    values['-'] = values['+'];
    values['_'] = values['/'];
    values[' '] = values['\t'] = values['\r'] = values['\n'] = SPACE;
    values['='] = PADDING;
}

bool base64_decode(span digits, text *out) {
    uint8_t values[256], block[1024];
    fill_values(values);
    uint32_t bits = 0, held = 0, filled = 0;
    bool padded = false;
    for (size_t i = 0; i < digits.length; i++) {
        uint8_t value = values[(uint8_t)digits.data[i]];
        padded |= value == PADDING;
        if (value == FOREIGN || (padded && value < SPACE))
            return false;
        if (value >= SPACE)
            continue;
        bits = bits << 6 | value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            block[filled++] = (uint8_t)(bits >> held);
        }
        if (filled == sizeof block) {
            text_append(out, block, filled);
            filled = 0;
        }
    }
    text_append(out, block, filled);
    return held < 6;
}
