#include "base/array.h"
#include "base/numbers.h"
#include "grammar/regex.h"
#include "grammar/rules.h"
#include "tokenizer/characters.h"

#include <stdlib.h>

// Cuts the code points wherever a range of the patterns begins or ends.
static bool find_classes(terms *t, automaton *a) {
    static const uint32_t fixed[] = {0, 1, FIRST_SURROGATE, AFTER_SURROGATES, LAST_CODE_POINT + 1};
    size_t base = t->height;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        terms_push(t, fixed[i]);
    for (uint32_t i = 0; i < t->set.count; i++) {
        const term *range = term_at(t, i);
        if (range->kind == TERM_RANGE) {
            terms_push(t, range->a);
            terms_push(t, range->b + 1);
        }
    }
    size_t count = terms_sort(t, base);
    a->starts = grammar_alloc(t->g, count, sizeof *a->starts);
    a->class_count = (uint32_t)count - 1;
    t->height = base;
    return a->starts && memcpy(a->starts, t->stack + base, count * sizeof *a->starts);
}

// A state is the term that the rest of the text must match. The start is apart, since ^ holds only there.
static uint32_t state_of(terms *t, interner *states, uint32_t id, bool start) {
    uint32_t state = intern(states, (uint32_t[]){id, start}, 2 * sizeof id);
    grammar_has_memory(t->g, !states->failed);
    grammar_spend(t->g, state > UINT16_MAX ? UINT32_MAX : 4);
    return state;
}

static bool find_states(terms *t, uint32_t whole, automaton *a) {
    interner states = {0};
    uint16_t *next = NULL;
    size_t capacity = 0, count = 0;
    state_of(t, &states, TERM_NONE, false);
    state_of(t, &states, whole, true);
    for (size_t state = 0; state < states.count && !t->g->failure.status; state++) {
        uint32_t id = *(const uint32_t *)states.items[state].data;
        bool start = state == AUTOMATON_START;
        states.items[state].value = term_can_end(t, id, start) ? 0 : GRAMMAR_UNBOUNDED;
        if (!grammar_has_memory(t->g, ARRAY_RESERVE(next, capacity, count + a->class_count)))
            break;
        for (uint32_t class = 0; class < a->class_count; class++) {
            uint32_t code = a->starts[class];
            bool banned = !code || (code >= FIRST_SURROGATE && code < AFTER_SURROGATES);
            next[count++] = banned ? 0 : (uint16_t)state_of(t, &states, term_derive(t, id, code, start), false);
        }
    }
    a->state_count = (uint32_t)states.count;
    a->next = grammar_alloc(t->g, count, sizeof *next);
    grammar_spend(t->g, (uint64_t)a->least * count);
    a->rest = grammar_alloc(t->g, (size_t)a->least + 1, states.count * sizeof *a->rest);
    bool ok = next && a->next && a->rest;
    if (ok)
        memcpy(a->next, next, count * sizeof *next);
    for (size_t state = 0; ok && state < states.count; state++)
        a->rest[state] = states.items[state].value;
    free(next);
    interner_free(&states);
    return ok;
}

// One more than the least of `lengths` among the states that follow.
static uint32_t shortest_through(const automaton *a, uint32_t state, const uint32_t *lengths) {
    uint32_t shortest = GRAMMAR_UNBOUNDED - 1;
    for (uint32_t class = 0; class < a->class_count; class++)
        shortest = MIN(shortest, lengths[automaton_next(a, state, class)]);
    return shortest + 1;
}

static void measure_endings(grammar *g, automaton *a) {
    uint32_t count = a->state_count;
    for (bool changed = true; changed && grammar_spend(g, (uint64_t)count * a->class_count);) {
        changed = false;
        for (uint32_t state = count; state-- > 0;) {
            uint32_t shortest = shortest_through(a, state, a->rest);
            changed |= shortest < a->rest[state];
            a->rest[state] = MIN(a->rest[state], shortest);
        }
    }
    for (size_t n = 0; n < a->least; n++)
        for (uint32_t state = 0; state < count; state++)
            a->rest[(n + 1) * count + state] = shortest_through(a, state, a->rest + n * count);
}

const automaton *automaton_build(grammar *g, const text_desc *desc) {
    automaton *a = grammar_alloc(g, 1, sizeof *a);
    terms t;
    if (terms_begin(&t, g) && a) {
        *a = (automaton){.least = desc->least, .most = desc->most};
        uint32_t whole = desc->multiple > 1 ? term_multiple(&t, desc->multiple) : TERM_ALL;
        for (size_t at = 0; at < desc->patterns.length; at += strlen(desc->patterns.data + at) + 1)
            whole = term_both(&t, whole, regex_parse(&t, desc->patterns.data + at));
        if (find_classes(&t, a) && find_states(&t, whole, a))
            measure_endings(g, a);
    }
    terms_free(&t);
    return g->failure.status ? NULL : a;
}

uint32_t automaton_class(const automaton *a, uint32_t code) {
    uint32_t low = 0, high = a->class_count;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        *(a->starts[middle] <= code ? &low : &high) = middle;
    }
    return low;
}

bool automaton_matches(const automaton *a, span string) {
    uint32_t state = AUTOMATON_START, length = 0;
    int32_t code = 0;
    for (size_t at = 0, size = 0; (size = character_at(string, at, &code)) > 0; at += size, length++)
        state = automaton_next(a, state, automaton_class(a, (uint32_t)code));
    return automaton_can_end(a, state, length);
}

// Counts the prefixes of each length that can be finished, by the state that they lead to. Each stands for a text.
bool automaton_has_texts(grammar *g, const automaton *a, uint32_t wanted) {
    uint64_t *counts = grammar_alloc(g, 2 * (size_t)a->state_count, sizeof *counts);
    if (!counts)
        return false;
    uint64_t ended = 0, open = counts[AUTOMATON_START] = automaton_can_finish(a, AUTOMATON_START, 0);
    for (uint32_t length = 0; open && ended + open < wanted && grammar_spend(g, a->state_count); length++) {
        uint64_t *now = counts + (size_t)(length % 2) * a->state_count;
        uint64_t *next = counts + (size_t)(1 - length % 2) * a->state_count;
        open = 0;
        for (uint32_t state = 0; state < a->state_count; now[state++] = 0) {
            ended += automaton_can_end(a, state, length) ? now[state] : 0;
            for (uint32_t class = 0; now[state] && class < a->class_count && grammar_spend(g, 2); class++) {
                uint32_t to = automaton_next(a, state, class);
                uint64_t more = automaton_can_finish(a, to, length + 1)
                                    ? now[state] * (a->starts[class + 1] - a->starts[class])
                                    : 0;
                next[to] += more;
                open += more;
            }
        }
    }
    return ended + open >= wanted;
}
