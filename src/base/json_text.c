#include "base/json_text.h"

static int append_piece(const char *bytes, size_t length, void *to) {
    text_append(to, bytes, length);
    return 0;
}

void json_append_with(text *to, const json_t *value, size_t flags) {
    if (!value || json_dump_callback(value, append_piece, to, JSON_ENCODE_ANY | flags) != 0)
        to->failed = true;
}

void json_append(text *to, const json_t *value) {
    json_append_with(to, value, JSON_COMPACT | JSON_REAL_PRECISION(9));
}

void json_append_exact(text *to, const json_t *value) {
    json_append_with(to, value, JSON_COMPACT);
}
