// A prompt is a run of spans: tokens, or rows that an encoder made of a picture or a sound. The caches know each
// position by a key, which covers all that its input depends on.
#pragma once

#include "base/digest.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Positions that hold an encoder's rows. Their tokens only hold the places. All other positions are spans of tokens.
typedef struct encoded_span {
    uint32_t first, count;
    uint64_t digest[DIGEST_WORDS]; // of the pixels
    uint32_t width, height;
    const uint8_t *pixels; // RGB, row by row with no gaps. Borrowed: they outlive each sequence that has this span.
} encoded_span;

// The span of a view (models/vision.h) that takes `count` rows. It reads every pixel, and any thread may call it.
encoded_span span_of_view(uint32_t first, uint32_t count, const uint8_t *pixels, uint32_t width, uint32_t height);

typedef struct spanned_text {
    const int32_t *tokens;
    const encoded_span *spans; // in order, and apart
    size_t span_count;
} spanned_text;

// The text with only the spans that have a row among `count` positions from `first` on.
spanned_text spans_within(const spanned_text *whole, uint32_t first, uint32_t count);

uint64_t spans_key(const spanned_text *whole, uint32_t position);
// Those of `count` positions from `first` on.
void spans_keys(const spanned_text *whole, uint32_t first, uint32_t count, uint64_t *keys);
// Whether the positions before `end` have the same keys.
bool spans_same_start(const spanned_text *a, const spanned_text *b, uint32_t end);
// Whether the spans are in order, apart, not empty, and within `length` positions.
bool spans_fit(const spanned_text *whole, size_t length);
