#include "grammar/terms.h"

#include "base/array.h"
#include "base/numbers.h"
#include "grammar/rules.h"

#include <stdlib.h>

enum { MAX_TERMS = 1 << 20, MAX_DEPTH = 512 };

// What is known of each term: the places where it matches no characters, and whether it holds a lookahead.
enum { INSIDE = 1, AT_START = 2, AT_END = 4, AT_BOTH = 8, ANYWHERE = 15, LOOKS_AHEAD = 16 };

static uint32_t traits(const terms *t, uint32_t id) {
    return t->set.items[id].value;
}

static uint32_t find_traits(const terms *t, const term *made) {
    switch (made->kind) {
    case TERM_ALL:
    case TERM_EMPTY:
        return ANYWHERE;
    case TERM_START:
        return AT_START | AT_BOTH;
    case TERM_END:
        return AT_END | AT_BOTH;
    case TERM_THEN:
    case TERM_BOTH:
        return (traits(t, made->a) & traits(t, made->b)) | ((traits(t, made->a) | traits(t, made->b)) & LOOKS_AHEAD);
    case TERM_EITHER:
        return traits(t, made->a) | traits(t, made->b);
    case TERM_NOT:
        return traits(t, made->a) ^ ANYWHERE;
    case TERM_AHEAD:
        return traits(t, made->a) | LOOKS_AHEAD;
    case TERM_REPEAT:
        return made->b ? traits(t, made->a) : ANYWHERE;
    case TERM_MULTIPLE:
        return made->b ? 0 : ANYWHERE;
    default:
        return 0;
    }
}

static uint32_t add(terms *t, term made) {
    if (!grammar_spend(t->g, t->set.count > MAX_TERMS ? UINT32_MAX : 6))
        return TERM_NONE;
    uint32_t id = intern(&t->set, &made, sizeof made);
    if (grammar_has_memory(t->g, !t->set.failed))
        t->set.items[id].value = find_traits(t, &made);
    return id;
}

uint32_t term_make(terms *t, term_kind kind, uint32_t a, uint32_t b) {
    return add(t, (term){kind, a, b, 0});
}

bool terms_begin(terms *t, grammar *g) {
    *t = (terms){.g = g};
    for (term_kind kind = TERM_NONE; kind <= TERM_END; kind++)
        term_make(t, kind, 0, 0);
    return grammar_has_memory(g, ARRAY_RESERVE(t->stack, t->capacity, 64)) && grammar_spend(g, 2000);
}

void terms_free(terms *t) {
    interner_free(&t->set);
    free(t->stack);
}

void terms_push(terms *t, uint32_t id) {
    if (grammar_spend(t->g, 2) && grammar_has_memory(t->g, ARRAY_RESERVE(t->stack, t->capacity, t->height + 1)))
        t->stack[t->height++] = id;
}

static int compare_ids(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

size_t terms_sort(terms *t, size_t base) {
    uint32_t *list = t->stack + base;
    size_t count = t->height - base, kept = 0;
    if (count > 1)
        qsort(list, count, sizeof *list, compare_ids);
    for (size_t i = 0; i < count; i++)
        if (!kept || list[i] != list[kept - 1])
            list[kept++] = list[i];
    t->height = base + kept;
    return kept;
}

// Pushes the items of a chain of `kind`, but for the last, which it returns.
static uint32_t unchain(terms *t, uint32_t id, term_kind kind) {
    for (; term_at(t, id)->kind == kind; id = term_at(t, id)->b)
        terms_push(t, term_at(t, id)->a);
    return id;
}

uint32_t terms_either(terms *t, size_t base) {
    for (size_t i = base, end = t->height; i < end; i++) {
        uint32_t last = unchain(t, t->stack[i], TERM_EITHER);
        t->stack[i] = last;
    }
    terms_sort(t, base);
    uint32_t chain = TERM_NONE;
    while (t->height > base) {
        uint32_t id = t->stack[--t->height];
        if (id != TERM_NONE)
            chain = chain == TERM_NONE || id == TERM_ALL ? id : term_make(t, TERM_EITHER, id, chain);
    }
    return chain;
}

uint32_t terms_then(terms *t, size_t base, uint32_t last) {
    while (t->height > base)
        last = term_then(t, t->stack[--t->height], last);
    return last;
}

uint32_t term_then(terms *t, uint32_t first, uint32_t second) {
    if (first == TERM_NONE || second == TERM_EMPTY)
        return first;
    if (second == TERM_NONE || first == TERM_EMPTY)
        return second;
    term_kind kind = term_at(t, first)->kind;
    // A lookahead must be able to see all that follows it, so that goes into each branch.
    if (kind != TERM_THEN && !(kind == TERM_EITHER && term_looks_ahead(t, first)))
        return term_make(t, TERM_THEN, first, second);
    size_t base = t->height;
    terms_push(t, unchain(t, first, kind));
    if (kind == TERM_THEN)
        return terms_then(t, base, second);
    for (size_t i = base; i < t->height; i++) {
        uint32_t branch = term_then(t, t->stack[i], second);
        t->stack[i] = branch;
    }
    return terms_either(t, base);
}

uint32_t term_both(terms *t, uint32_t a, uint32_t b) {
    uint32_t low = MIN(a, b), high = MAX(a, b);
    if (low == TERM_NONE || low == high)
        return low;
    return low == TERM_ALL ? high : term_make(t, TERM_BOTH, low, high);
}

uint32_t term_not(terms *t, uint32_t id) {
    if (id <= TERM_ALL)
        return id == TERM_ALL ? TERM_NONE : TERM_ALL;
    return term_make(t, TERM_NOT, id, 0);
}

uint32_t term_repeat(terms *t, uint32_t id, uint32_t least, uint32_t most) {
    return most ? add(t, (term){TERM_REPEAT, id, least, most}) : TERM_EMPTY;
}

uint32_t term_multiple(terms *t, uint32_t divisor) {
    // Ranges decide the automaton's classes, and each digit needs its own.
    for (uint32_t digit = '0'; digit <= '9'; digit++)
        term_make(t, TERM_RANGE, digit, digit);
    return term_make(t, TERM_MULTIPLE, divisor, 0);
}

bool term_looks_ahead(const terms *t, uint32_t id) {
    return traits(t, id) & LOOKS_AHEAD;
}

bool term_can_end(const terms *t, uint32_t id, bool start) {
    return traits(t, id) & (start ? AT_BOTH : AT_END);
}

static bool can_skip(const terms *t, uint32_t id, bool start) {
    return traits(t, id) & (start ? AT_START : INSIDE);
}

static void push_possible(terms *t, uint32_t id) {
    if (id != TERM_NONE)
        terms_push(t, id);
}

// Chains are as long as a pattern, so they are followed in a loop.
static uint32_t derive_chain(terms *t, uint32_t id, uint32_t code, bool start) {
    size_t base = t->height;
    for (;;) {
        const term *link = term_at(t, id);
        if (link->kind != TERM_THEN && link->kind != TERM_EITHER) {
            push_possible(t, term_derive(t, id, code, start));
            break;
        }
        if (link->kind == TERM_THEN && term_at(t, link->a)->kind == TERM_AHEAD) {
            uint32_t ahead = term_derive(t, term_at(t, link->a)->a, code, start);
            push_possible(t, term_both(t, ahead, term_derive(t, link->b, code, start)));
            break;
        }
        uint32_t head = term_derive(t, link->a, code, start);
        push_possible(t, link->kind == TERM_THEN ? term_then(t, head, link->b) : head);
        if (link->kind == TERM_THEN && !can_skip(t, link->a, start))
            break;
        id = link->b;
    }
    return t->height == base + 1 ? t->stack[--t->height] : terms_either(t, base);
}

static uint32_t derive(terms *t, uint32_t id, uint32_t code, bool start) {
    const term *from = term_at(t, id);
    switch (from->kind) {
    case TERM_ALL:
        return TERM_ALL;
    case TERM_RANGE:
        return code >= from->a && code <= from->b ? TERM_EMPTY : TERM_NONE;
    case TERM_EXCEPT:
        return term_derive(t, from->a, code, start) == TERM_NONE ? TERM_EMPTY : TERM_NONE;
    case TERM_THEN:
    case TERM_EITHER:
        return derive_chain(t, id, code, start);
    case TERM_BOTH: {
        uint32_t first = term_derive(t, from->a, code, start);
        return first == TERM_NONE ? first : term_both(t, first, term_derive(t, from->b, code, start));
    }
    case TERM_NOT:
        return term_not(t, term_derive(t, from->a, code, start));
    case TERM_REPEAT: {
        uint32_t first = term_derive(t, from->a, code, start);
        uint32_t least = from->b && !can_skip(t, from->a, start) ? from->b - 1 : 0;
        uint32_t most = from->c - (from->c != GRAMMAR_UNBOUNDED);
        return first == TERM_NONE ? first : term_then(t, first, term_repeat(t, from->a, least, most));
    }
    case TERM_MULTIPLE:
        return code - '0' < 10 ? term_make(t, TERM_MULTIPLE, from->a, (from->b * 10 + code - '0') % from->a) : id;
    default:
        return TERM_NONE;
    }
}

uint32_t term_derive(terms *t, uint32_t id, uint32_t code, bool start) {
    t->depth++;
    id = grammar_spend(t->g, t->depth > MAX_DEPTH ? UINT32_MAX : 1) ? derive(t, id, code, start) : TERM_NONE;
    t->depth--;
    return id;
}
