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

bool base64_decode(span digits, text *out) {
    uint32_t bits = 0, held = 0;
    bool padded = false;
    for (const char *at = digits.data; at < digits.data + digits.length; at++) {
        const char *digit = memchr(alphabet, *at, sizeof alphabet - 1);
        padded |= *at == '=';
        if (digit ? padded : !*at || !strchr("= \t\r\n", *at))
            return false;
        if (!digit)
            continue;
        bits = bits << 6 | (uint32_t)(digit - alphabet);
        held += 6;
        if (held >= 8) {
            held -= 8;
            text_append(out, &(uint8_t){(uint8_t)(bits >> held)}, 1);
        }
    }
    return held < 6;
}
