// A grammar as a deterministic automaton that is built as it is needed. A state is a set of threads, and a thread is a
// place in a rule with the stack of rules around it. Equal stacks are shared, and every thread can be completed.
#pragma once

#include "grammar/rules.h"
#include "grammar/text_cursor.h"

enum { STATE_UNKNOWN, STATE_DEAD, STATE_ENDED };
enum { FIRST_TOKEN_SYMBOL = 256 };

typedef struct frame {
    grammar_rule rule;
    uint32_t parent; // what follows the rule; frame 0 is the end of the reply
    uint32_t seen;   // the members so far, or a key's bytes so far: a list of frames of rule 0, with a `step` each
    union {
        text_cursor cursor;
        struct {
            uint32_t first, end, depth; // the words that still fit
        };
        struct {
            uint32_t step;  // parts, repeats or required members so far
            uint32_t count; // all members so far, as far as it matters
            uint32_t led;   // what goes before a member was written
        };
    };
} frame;

enum { STATE_IS_COMPLETE = 1, STATE_DROPS_SPACE = 2 };

typedef struct state_view {
    uint32_t flags, count;
    const uint32_t *threads; // frames
} state_view;

typedef struct frame_stack {
    frame *items;
    size_t count, capacity;
} frame_stack;

// Zero but for `g`.
typedef struct states {
    const grammar *g;
    interner frames, sets;
    uint16_t (*next)[256]; // by state and byte; STATE_UNKNOWN until states_follow is asked
    size_t next_capacity;
    uint64_t work;
    bool failed; // memory ran out

    uint32_t *building; // the flags and threads of the next state
    uint32_t building_count, building_weight, stamp;
    frame_stack pending;
    frame_stack spare;    // visited last, and so dropped first
    frame_stack prefixes; // of keys, that a search has yet to look at
    bool taking;          // the byte is in a key of the reply, and no trial for a mask
} states;

// The first state.
uint32_t states_begin(states *s, bool drops_space);
void states_free(states *s);
// `symbol` is a byte, or FIRST_TOKEN_SYMBOL plus a token. STATE_DEAD too when there is no room for more states.
uint32_t states_follow(states *s, uint32_t state, uint32_t symbol);
// The same for a byte that the reply has written. Only these are remembered as part of a key.
uint32_t states_take(states *s, uint32_t state, uint8_t byte);
// The same threads, with a first space no longer dropped.
uint32_t states_keep_space(states *s, uint32_t state);
// If much has gathered, forgets every other state, renumbers `*state` and returns true.
bool states_tidy(states *s, uint32_t *state);

// Both set `failed` when memory runs out.
uint32_t states_add_frame(states *s, const frame *f);
void states_push(states *s, frame_stack *stack, const frame *f);

static inline state_view states_view(const states *s, uint32_t state) {
    const uint32_t *words = s->sets.items[state].data;
    return (state_view){words[0], s->sets.items[state].size / (uint32_t)sizeof *words - 1, words + 1};
}

static inline const frame *states_frame(const states *s, uint32_t id) {
    return s->frames.items[id].data;
}
