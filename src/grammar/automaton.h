// A deterministic automaton over code points, for the texts that match some patterns and have a length in a range.
#pragma once

#include "grammar/grammar.h"

enum { AUTOMATON_DEAD, AUTOMATON_START };
enum { FIRST_SURROGATE = 0xd800, AFTER_SURROGATES = 0xe000, LAST_CODE_POINT = 0x10ffff };

typedef enum text_quoting {
    QUOTING_NONE,
    QUOTING_JSON, // it has JSON's escapes, and ends with a quote
    QUOTING_PYTHON_DOUBLE,
    QUOTING_PYTHON_SINGLE,
} text_quoting;

static inline uint8_t closing_quote(text_quoting quoting) {
    return quoting == QUOTING_PYTHON_SINGLE ? '\'' : '"';
}

typedef struct text_desc {
    text patterns;        // regular expressions that must all be found in it, each followed by a NUL
    uint32_t least, most; // characters
    uint32_t multiple;    // if over 1, its digits are a multiple of this
    text_quoting quoting;
} text_desc;

// No text has U+0000 or a surrogate.
typedef struct automaton {
    uint32_t state_count, class_count, least, most;
    uint32_t *starts; // class c has the code points from starts[c] to before starts[c + 1]
    uint16_t *next;   // [state][class]
    uint32_t *rest;   // [n][state]: the length of the shortest ending of n characters or more, for n up to `least`
} automaton;

// In the grammar's memory. NULL after a failure.
const automaton *automaton_build(grammar *g, const text_desc *desc);

uint32_t automaton_class(const automaton *a, uint32_t code);

static inline uint32_t automaton_next(const automaton *a, uint32_t state, uint32_t class) {
    return a->next[state * a->class_count + class];
}

// Whether a text of `length` characters that led to `state` has any ending.
static inline bool automaton_can_finish(const automaton *a, uint32_t state, uint32_t length) {
    uint32_t rest = a->rest[(length < a->least ? a->least - length : 0) * a->state_count + state];
    return rest != GRAMMAR_UNBOUNDED && (uint64_t)length + rest <= a->most;
}

// Whether it may end there.
static inline bool automaton_can_end(const automaton *a, uint32_t state, uint32_t length) {
    return !a->rest[state] && length >= a->least && length <= a->most;
}

bool automaton_matches(const automaton *a, span string);
// Whether it has at least so many texts.
bool automaton_has_texts(grammar *g, const automaton *a, uint32_t wanted);
