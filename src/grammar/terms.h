// Regular expressions with intersection and complement, and their Brzozowski derivatives. Terms are kept in a normal
// form and numbered, so that an expression has finitely many derivatives.
#pragma once

#include "grammar/grammar.h"
#include "grammar/interner.h"

// The first five kinds have one term each, whose number is its kind.
typedef enum term_kind {
    TERM_NONE,
    TERM_ALL,
    TERM_EMPTY,
    TERM_START,
    TERM_END,
    TERM_RANGE,    // one code point from a to b
    TERM_EXCEPT,   // one code point that a does not match
    TERM_THEN,     // a, which is no TERM_THEN, then b
    TERM_EITHER,   // a, which is no TERM_EITHER, or b
    TERM_BOTH,     // a and b
    TERM_NOT,      // anything but a
    TERM_AHEAD,    // nothing, where all the rest matches a. Never inside a repeat
    TERM_REPEAT,   // a, from b to c times
    TERM_MULTIPLE, // digits that make a multiple of a, after digits that leave the remainder b
} term_kind;

typedef struct term {
    uint32_t kind, a, b, c;
} term;

// After the grammar has failed, every term made is TERM_NONE.
typedef struct terms {
    grammar *g;
    interner set;
    uint32_t *stack;
    size_t height, capacity, depth;
} terms;

// Free it even if this fails.
bool terms_begin(terms *t, grammar *g);
void terms_free(terms *t);

static inline const term *term_at(const terms *t, uint32_t id) {
    return t->set.items[id].data;
}

// Lists are gathered on a stack, above a `base` that was its height.
void terms_push(terms *t, uint32_t id);
// Also drops duplicates, and returns how many are left.
size_t terms_sort(terms *t, size_t base);
// Both pop the list.
uint32_t terms_either(terms *t, size_t base);
uint32_t terms_then(terms *t, size_t base, uint32_t last);

// For the kinds that have no function of their own.
uint32_t term_make(terms *t, term_kind kind, uint32_t a, uint32_t b);
uint32_t term_then(terms *t, uint32_t first, uint32_t second);
uint32_t term_both(terms *t, uint32_t a, uint32_t b);
uint32_t term_not(terms *t, uint32_t id);
uint32_t term_repeat(terms *t, uint32_t id, uint32_t least, uint32_t most);
uint32_t term_multiple(terms *t, uint32_t divisor);

bool term_looks_ahead(const terms *t, uint32_t id);
// `start` tells that no character came before.
bool term_can_end(const terms *t, uint32_t id, bool start);
// What must follow `code`.
uint32_t term_derive(terms *t, uint32_t id, uint32_t code, bool start);
