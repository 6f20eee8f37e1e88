// Bounds the work on a text that comes from a client.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// So many tokens past the context are still counted, to tell the sender of a text by how much it is too long.
enum { COUNTED_PAST_CONTEXT = 32768 };

// Zero bounds nothing.
typedef struct token_budget {
    uint32_t context;             // a text that exceeds it gives only its first tokens, still more than this many
    const atomic_bool *cancelled; // another thread sets it, and the work fails with GNL_ERROR_CANCELLED
} token_budget;

// Whether a text of which `count` tokens were made may have more.
static inline bool budget_is_exceeded(token_budget budget, size_t count) {
    return budget.context && count > (uint64_t)budget.context + COUNTED_PAST_CONTEXT;
}

static inline bool budget_is_cancelled(token_budget budget) {
    return budget.cancelled && *budget.cancelled;
}
