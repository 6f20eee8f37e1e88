// utf8proc decomposes and composes. The sort between the two is here, since utf8proc's takes time in the square of a
// run of combining marks.
#include "tokenizer/normal_form.h"

#include "base/array.h"
#include "tokenizer/characters.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { LONGEST_DECOMPOSITION = 18, CODE_BITS = 21, PLACE_BITS = 32 };

typedef struct code_list {
    int32_t *items;
    size_t count, capacity;
} code_list;

// Leaves a spare item, for the NUL of utf8proc_reencode.
static bool decompose(span piece, utf8proc_option_t options, code_list *codes) {
    int32_t code = 0;
    for (size_t at = 0, size = 0; (size = character_at(piece, at, &code)) > 0; at += size) {
        if (!ARRAY_RESERVE(codes->items, codes->capacity, codes->count + LONGEST_DECOMPOSITION + 1))
            return false;
        utf8proc_ssize_t count =
            utf8proc_decompose_char(code, codes->items + codes->count, LONGEST_DECOMPOSITION, options, &(int){0});
        if (count < 0 || count > LONGEST_DECOMPOSITION)
            return false;
        codes->count += (size_t)count;
    }
    return true;
}

static uint64_t combining_class(int32_t code) {
    return (uint64_t)utf8proc_get_property(code)->combining_class;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

// By combining class. Marks of one class keep their order.
static bool sort_marks(int32_t *marks, size_t count) {
    uint64_t *keys = calloc(count, sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = (combining_class(marks[i]) << PLACE_BITS | i) << CODE_BITS | (uint64_t)marks[i];
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        marks[i] = (int32_t)(keys[i] & ((1U << CODE_BITS) - 1));
    free(keys);
    return true;
}

static bool order_canonically(const code_list *codes) {
    for (size_t start = 0, end = 0; start < codes->count; start = ++end) {
        while (end < codes->count && combining_class(codes->items[end]))
            end++;
        if (end - start > 1 && !sort_marks(codes->items + start, end - start))
            return false;
    }
    return true;
}

void normal_form_append(span piece, bool compose, bool compatible, text *out) {
    if (!piece.length)
        return;
    const utf8proc_option_t options =
        (utf8proc_option_t)(UTF8PROC_STABLE | (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                            (compatible ? UTF8PROC_COMPAT : 0));
    code_list codes = {0};
    bool ordered = decompose(piece, options, &codes) && order_canonically(&codes);
    utf8proc_ssize_t length = ordered ? utf8proc_reencode(codes.items, (utf8proc_ssize_t)codes.count, options) : -1;
    if (length < 0)
        out->failed = true;
    else
        text_append(out, codes.items, (size_t)length);
    free(codes.items);
}
