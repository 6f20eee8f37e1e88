#include "tokenizer/pairs.h"

#include "base/numbers.h"
#include "tokenizer/internal.h"

#include <stdlib.h>

size_t pair_frame_count(const gnl_tokenizer *tokenizer) {
    return tokenizer->before.count + tokenizer->between.count + tokenizer->after.count;
}

static void append(gnl_tokens *pair, const int32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        pair->ids[pair->count++] = ids[i];
}

bool pair_join(const gnl_tokenizer *tokenizer, gnl_tokens first, gnl_tokens second, size_t most, gnl_tokens *pair,
               gnl_error *error) {
    size_t room = most - MIN(most, pair_frame_count(tokenizer));
    if (first.count + second.count > room) {
        gnl_tokens *shorter = first.count <= second.count ? &first : &second;
        shorter->count = MIN(shorter->count, room / 2);
        (shorter == &first ? &second : &first)->count = room - shorter->count;
    }
    *pair = (gnl_tokens){.ids = calloc(first.count + second.count + pair_frame_count(tokenizer) + 1, sizeof(int32_t))};
    if (!pair->ids)
        return FAIL_MEMORY(error);
    append(pair, tokenizer->before.ids, tokenizer->before.count);
    append(pair, first.ids, first.count);
    append(pair, tokenizer->between.ids, tokenizer->between.count);
    append(pair, second.ids, second.count);
    append(pair, tokenizer->after.ids, tokenizer->after.count);
    return true;
}

// The separator is a control token, which no text can spell.
size_t pair_second_type_start(const gnl_tokenizer *tokenizer, const gnl_tokens *pair) {
    for (size_t i = tokenizer->before.count; tokenizer->second_type && tokenizer->between.count && i < pair->count; i++)
        if (pair->ids[i] == tokenizer->between.ids[0])
            return i + tokenizer->between.count;
    return pair->count;
}
