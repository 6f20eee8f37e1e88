#include "grammar/states.h"

#include "base/array.h"
#include "base/numbers.h"
#include "grammar/keys.h"

#include <stdlib.h>

// An ambiguous grammar can double its threads with each byte. Dropping some loses choices, but never a way to finish.
enum { MAX_THREADS = 2048 };
enum { TIDY_STATES = 1 << 13, TIDY_BYTES = 8 << 20 };

uint32_t states_add_frame(states *s, const frame *f) {
    s->work += 4;
    uint32_t id = intern(&s->frames, f, sizeof *f);
    s->failed |= s->frames.failed;
    return id;
}

void states_push(states *s, frame_stack *stack, const frame *f) {
    if (ARRAY_RESERVE(stack->items, stack->capacity, stack->count + 1))
        stack->items[stack->count++] = *f;
    else
        s->failed = true;
}

static void push(states *s, const frame *f) {
    states_push(s, &s->pending, f);
}

static void enter_on(states *s, frame_stack *stack, grammar_rule id, uint32_t parent) {
    const rule *r = &s->g->rules[id];
    frame start = {.rule = id, .parent = parent};
    if (r->kind == RULE_TEXT)
        start.cursor.state = AUTOMATON_START;
    if (r->kind == RULE_WORDS)
        start.end = r->count;
    if (r->alive)
        states_push(s, stack, &start);
}

static void enter(states *s, grammar_rule id, uint32_t parent) {
    enter_on(s, &s->pending, id, parent);
}

// Enters a part of a rule, which then goes on from `after`.
static void call(states *s, grammar_rule part, frame after) {
    enter(s, part, states_add_frame(s, &after));
}

static void leave(states *s, const frame *f) {
    push(s, states_frame(s, f->parent));
}

// One more, as far as it matters: with no upper bound, all counts past the lower one are alike.
static uint32_t counted(const rule *r, uint32_t count) {
    return count + (r->most != GRAMMAR_UNBOUNDED || count < MAX(r->least, 1));
}

// Enters the ways to write an extra member that still have a new key. What leads up to another would be a dead end.
static void enter_extra(states *s, grammar_rule extra, const frame *after) {
    const rule *r = &s->g->rules[extra];
    for (uint32_t i = 0; r->kind == RULE_CHOICE && i < r->count; i++)
        enter_extra(s, r->parts[i], after);
    if (r->kind != RULE_CHOICE && key_is_left(s, extra, after->seen))
        call(s, extra, *after);
}

// Enters each member that may come next, or with `dry`, only tells whether there is one.
static bool offer_members(states *s, const rule *r, const frame *f, bool dry) {
    bool seen[MEMBERS_FIRST + MAX_MEMBERS] = {0};
    for (uint32_t link = f->seen; link; link = states_frame(s, link)->parent)
        seen[states_frame(s, link)->step] = true;
    frame after = {
        .rule = f->rule, .parent = f->parent, .seen = f->seen, .step = f->step, .count = counted(r, f->count)};
    bool has_room = f->count + (r->required - f->step) < r->most;
    // Extra members wait for the required ones, or a weak model might never get to those.
    bool any = has_room && f->step == r->required && key_is_left(s, r->parts[MEMBERS_EXTRA], f->seen);
    if (any && !dry)
        enter_extra(s, r->parts[MEMBERS_EXTRA], &after);
    for (uint32_t i = MEMBERS_FIRST; i < (has_room ? r->count : MEMBERS_FIRST + r->required); i++) {
        if (seen[i] || !s->g->rules[r->parts[i]].alive)
            continue;
        if (dry)
            return true;
        after.step = f->step + (i < MEMBERS_FIRST + r->required);
        after.seen = states_add_frame(s, &(frame){.parent = f->seen, .step = i});
        // Where threads run short, each branch of a union keeps at least the schema's order.
        enter_on(s, any ? &s->spare : &s->pending, r->parts[i], states_add_frame(s, &after));
        any = true;
    }
    return any;
}

static void expand_members(states *s, const rule *r, frame f) {
    if (f.led) {
        offer_members(s, r, &f, false);
        return;
    }
    if (f.step == r->required && f.count >= r->least) {
        if (f.count)
            enter(s, r->parts[MEMBERS_CLOSE], f.parent);
        else
            leave(s, &f);
    }
    f.led = true;
    if (offer_members(s, r, &f, true))
        call(s, r->parts[f.count ? MEMBERS_BETWEEN : MEMBERS_OPEN], f);
}

// ---- Threads ----

static bool expand_text(states *s, const rule *r, const frame *f) {
    const text_cursor *cursor = &f->cursor;
    bool may_end = !r->quoting && cursor->mode == CURSOR_BETWEEN;
    bool ends =
        cursor->mode == CURSOR_CLOSED || (may_end && automaton_can_end(r->automaton, cursor->state, cursor->length));
    if (ends && !r->key) {
        leave(s, f);
    } else if (ends && key_is_new(s, f)) {
        frame rest = key_leave(s, f);
        push(s, &rest);
    }
    if (!may_end)
        return cursor->mode != CURSOR_CLOSED;
    return r->key ? key_can_grow(s, f) : cursor_can_grow(r->automaton, cursor);
}

// Queues all that `f` leads to with no input. True if it also takes input itself.
static bool expand(states *s, frame f) {
    const rule *r = &s->g->rules[f.rule];
    switch (r->kind) {
    case RULE_CHOICE:
        for (uint32_t i = r->count; i-- > 0;)
            enter(s, r->parts[i], f.parent);
        return false;
    case RULE_SEQUENCE:
        if (!r->count)
            leave(s, &f);
        else if (++f.step == r->count)
            enter(s, r->parts[f.step - 1], f.parent);
        else
            call(s, r->parts[f.step - 1], f);
        return false;
    case RULE_REPEAT:
        if (f.step >= r->least)
            leave(s, &f);
        if (f.step < r->most) {
            f.step = counted(r, f.step);
            call(s, r->parts[0], f);
        }
        return false;
    case RULE_MEMBERS:
        expand_members(s, r, f);
        return false;
    case RULE_WORDS:
        if (r->words[f.first].length == f.depth)
            leave(s, &f);
        return r->words[f.end - 1].length > f.depth;
    case RULE_TEXT:
        return expand_text(s, r, &f);
    default:
        if (f.step)
            leave(s, &f);
        return !f.step;
    }
}

// A step in a text may look at each of its classes.
static uint32_t thread_weight(const rule *r) {
    return 1 + (r->kind == RULE_TEXT ? r->automaton->class_count / 64 : 0);
}

static void visit(states *s, frame f) {
    uint32_t id = states_add_frame(s, &f);
    if (s->frames.items[id].value == s->stamp)
        return;
    s->frames.items[id].value = s->stamp;
    if (!id) {
        s->building[0] |= STATE_IS_COMPLETE;
    } else if (expand(s, f)) {
        s->building[s->building_count++] = id;
        s->building_weight += thread_weight(&s->g->rules[f.rule]);
    }
}

static void begin_state(states *s, uint32_t flags) {
    s->stamp++;
    s->pending.count = s->spare.count = 0;
    s->building[0] = flags;
    s->building_count = 1;
    s->building_weight = 0;
}

static uint32_t end_state(states *s) {
    while ((s->pending.count || s->spare.count) && s->building_weight < MAX_THREADS && !s->failed) {
        frame_stack *stack = s->pending.count ? &s->pending : &s->spare;
        visit(s, stack->items[--stack->count]);
    }
    size_t count = s->sets.count;
    s->failed |= !ARRAY_RESERVE(s->next, s->next_capacity, count + 1);
    if (s->failed || count > UINT16_MAX)
        return STATE_DEAD;
    uint32_t state = intern(&s->sets, s->building, s->building_count * sizeof *s->building);
    if (state == count)
        memset(s->next[state], 0, sizeof *s->next);
    s->failed |= s->sets.failed;
    return s->failed ? STATE_DEAD : state;
}

// Makes frame 0, and the states that have names.
static bool reset(states *s) {
    static const uint32_t flags[] = {[STATE_UNKNOWN] = STATE_DROPS_SPACE, [STATE_ENDED] = STATE_IS_COMPLETE};
    s->frames = s->sets = (interner){0};
    states_add_frame(s, &(frame){0});
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        begin_state(s, flags[i]);
        end_state(s);
    }
    return !s->failed;
}

uint32_t states_begin(states *s, bool drops_space) {
    s->building = calloc(1 + MAX_THREADS, sizeof *s->building);
    s->failed = !s->building;
    if (s->failed || !reset(s))
        return STATE_DEAD;
    begin_state(s, drops_space ? STATE_DROPS_SPACE : 0);
    enter(s, s->g->reply, 0);
    return end_state(s);
}

void states_free(states *s) {
    interner_free(&s->frames);
    interner_free(&s->sets);
    free((void *)s->next);
    free(s->building);
    free(s->pending.items);
    free(s->spare.items);
    free(s->prefixes.items);
}

// The first of the frame's words whose next byte is `byte` or more.
static uint32_t first_word_from(const rule *r, const frame *f, uint32_t byte) {
    uint32_t low = f->first, high = f->end;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        span word = r->words[middle];
        if (word.length > f->depth && (uint8_t)word.data[f->depth] >= byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool advance(states *s, const rule *r, frame *f, uint32_t symbol) {
    if (r->kind == RULE_TOKEN) {
        f->step = 1;
        return symbol == FIRST_TOKEN_SYMBOL + (uint32_t)r->token;
    }
    if (symbol >= FIRST_TOKEN_SYMBOL)
        return false;
    if (r->kind == RULE_TEXT)
        return r->key ? key_advance(s, f, (uint8_t)symbol)
                      : cursor_advance(r->automaton, r->quoting, &f->cursor, (uint8_t)symbol);
    f->first = first_word_from(r, f, symbol);
    f->end = first_word_from(r, f, symbol + 1);
    f->depth++;
    return f->first < f->end;
}

uint32_t states_keep_space(states *s, uint32_t state) {
    state_view from = states_view(s, state);
    begin_state(s, from.flags & ~STATE_DROPS_SPACE);
    memcpy(s->building + 1, from.threads, from.count * sizeof *from.threads);
    s->building_count += from.count;
    return end_state(s);
}

uint32_t states_follow(states *s, uint32_t state, uint32_t symbol) {
    state_view from = states_view(s, state);
    uint32_t to = STATE_DEAD;
    if (symbol == ' ' && from.flags & STATE_DROPS_SPACE) {
        to = states_keep_space(s, state);
    } else {
        begin_state(s, symbol < FIRST_TOKEN_SYMBOL ? 0 : from.flags & STATE_DROPS_SPACE);
        // Threads that go on come before any that they start, and so are never the ones dropped.
        for (uint32_t i = 0; i < from.count; i++) {
            frame f = *states_frame(s, from.threads[i]);
            s->work += thread_weight(&s->g->rules[f.rule]);
            if (advance(s, &s->g->rules[f.rule], &f, symbol))
                visit(s, f);
        }
        if (s->pending.count || s->building_count > 1)
            to = end_state(s);
    }
    if (symbol < FIRST_TOKEN_SYMBOL && !s->taking)
        s->next[state][symbol] = (uint16_t)to;
    return to;
}

uint32_t states_take(states *s, uint32_t state, uint8_t byte) {
    state_view from = states_view(s, state);
    for (uint32_t i = 0; i < from.count; i++)
        s->taking |= s->g->rules[states_frame(s, from.threads[i])->rule].key;
    uint32_t to = s->next[state][byte] && !s->taking ? s->next[state][byte] : states_follow(s, state, byte);
    s->taking = false;
    return to;
}

// A frame refers only to earlier ones, so one pass down finds those in use, and one pass up copies them.
static uint32_t copy_state(states *s, interner *frames, state_view kept) {
    interned *old = frames->items;
    for (size_t id = 0; id < frames->count; id++)
        old[id].value = 0;
    for (uint32_t i = 0; i < kept.count; i++)
        old[kept.threads[i]].value = 1;
    for (size_t id = frames->count; id-- > 1;) {
        const frame *f = old[id].data;
        if (old[id].value)
            old[f->parent].value = old[f->seen].value = 1;
    }
    old[0].value = 0;
    for (size_t id = 1; id < frames->count; id++) {
        frame f = *(const frame *)old[id].data;
        f.parent = old[f.parent].value;
        f.seen = old[f.seen].value;
        if (old[id].value)
            old[id].value = states_add_frame(s, &f);
    }
    begin_state(s, kept.flags);
    for (uint32_t i = 0; i < kept.count; i++)
        s->building[s->building_count++] = old[kept.threads[i]].value;
    return end_state(s);
}

bool states_tidy(states *s, uint32_t *state) {
    if (s->sets.count < TIDY_STATES && s->frames.memory.bytes + s->sets.memory.bytes < TIDY_BYTES)
        return false;
    interner frames = s->frames, sets = s->sets;
    state_view kept = states_view(s, *state);
    *state = reset(s) ? copy_state(s, &frames, kept) : STATE_DEAD;
    interner_free(&frames);
    interner_free(&sets);
    return true;
}
