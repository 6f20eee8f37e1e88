#include "pictures/address.h"

#include "formats/file_names.h"

#include <stdlib.h>

enum { SKIPPED = 64, FOREIGN };

// Takes the alphabet for URLs too, and the line breaks that `base64` writes.
static void fill_values(uint8_t values[256]) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    memset(values, FOREIGN, 256);
    for (uint8_t value = 0; value < 64; value++)
        values[(uint8_t)digits[value]] = value;
    values['-'] = values['+'];
    values['_'] = values['/'];
    values['='] = values[' '] = values['\t'] = values['\r'] = values['\n'] = SKIPPED;
}

static bool decode_base64(span digits, text *bytes, gnl_error *error) {
    size_t capacity = digits.length / 4 * 3 + 4;
    *bytes = (text){.data = calloc(capacity, 1), .capacity = capacity};
    if (!bytes->data)
        return FAIL_MEMORY(error);
    uint8_t values[256];
    fill_values(values);
    uint32_t bits = 0, bit_count = 0;
    for (size_t i = 0; i < digits.length; i++) {
        uint8_t value = values[(uint8_t)digits.data[i]];
        if (value == FOREIGN)
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "character %zu after the address's comma is not base64; encode the file's bytes as base64",
                        i + 1);
        if (value == SKIPPED)
            continue;
        bits = bits << 6 | value;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            bytes->data[bytes->length++] = (char)(bits >> bit_count);
        }
    }
    return true;
}

bool address_read(span address, text *bytes, gnl_error *error) {
    static const char encoding[] = "base64,";
    if (!name_starts_with(address.data, "data:"))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gunnel fetches no address and reads no file for a request; send the picture itself, as "
                    "\"data:image/jpeg;base64,...\"");
    const char *comma = memchr(address.data, ',', address.length);
    size_t start = comma ? (size_t)(comma + 1 - address.data) : 0;
    if (start < sizeof encoding || !name_starts_with(address.data + start - strlen(encoding), encoding))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the picture's address is not in base64; write it as \"data:image/jpeg;base64,...\"");
    return decode_base64((span){address.data + start, address.length - start}, bytes, error);
}
