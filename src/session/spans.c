#include "session/spans.h"

#include "base/numbers.h"
#include "base/text.h"

encoded_span span_of_view(uint32_t first, uint32_t count, const uint8_t *pixels, uint32_t width, uint32_t height) {
    encoded_span view = {.first = first, .count = count, .width = width, .height = height, .pixels = pixels};
    digest_of(pixels, (size_t)width * height * 3, view.digest);
    return view;
}

spanned_text spans_within(const spanned_text *whole, uint32_t first, uint32_t count) {
    size_t low = 0, high = whole->span_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (whole->spans[middle].first + whole->spans[middle].count <= first)
            low = middle + 1;
        else
            high = middle;
    }
    while (count && high < whole->span_count && whole->spans[high].first < (uint64_t)first + count)
        high++;
    return (spanned_text){whole->tokens, high > low ? whole->spans + low : NULL, high - low};
}

// Each row may depend on all of its span, so its key covers the whole digest. Any four rows in turn also spell that
// out, and the top bit keeps them apart from tokens.
uint64_t spans_key(const spanned_text *whole, uint32_t position) {
    const encoded_span *encoded = spans_within(whole, position, 1).spans;
    if (!encoded)
        return (uint32_t)whole->tokens[position];
    uint32_t row = position - encoded->first;
    uint64_t all = span_hash((span){(const char *)encoded, offsetof(encoded_span, pixels)});
    return (all + encoded->digest[row % COUNT_OF(encoded->digest)] + row) | UINT64_C(1) << 63;
}

void spans_keys(const spanned_text *whole, uint32_t first, uint32_t count, uint64_t *keys) {
    for (uint32_t i = 0; i < count; i++)
        keys[i] = spans_key(whole, first + i);
}

bool spans_same_start(const spanned_text *a, const spanned_text *b, uint32_t end) {
    if (!a->span_count && !b->span_count)
        return memcmp(a->tokens, b->tokens, end * sizeof *a->tokens) == 0;
    for (uint32_t position = 0; position < end; position++)
        if (spans_key(a, position) != spans_key(b, position))
            return false;
    return true;
}

bool spans_fit(const spanned_text *whole, size_t length) {
    uint64_t end = 0;
    for (size_t i = 0; i < whole->span_count; i++) {
        if (whole->spans[i].first < end || !whole->spans[i].count)
            return false;
        end = (uint64_t)whole->spans[i].first + whole->spans[i].count;
    }
    return end <= length;
}
