#include "protocols/json_text.h"

static int append_piece(const char *bytes, size_t length, void *to) {
    text_append(to, bytes, length);
    return 0;
}

void json_append(text *to, const json_t *value) {
    if (!value || json_dump_callback(value, append_piece, to, JSON_COMPACT | JSON_REAL_PRECISION(9)) != 0)
        to->failed = true;
}
