// A key's bytes are a list of frames, so those of all earlier keys form a trie.
#include "grammar/keys.h"

// Where a mask's trial leaves the trie, no byte can make a repeat any more, and all such keys share this frame and
// their states.
static const frame new_key = {.step = UINT32_MAX};

static frame longer_key(uint32_t key, uint8_t byte) {
    return (frame){.parent = key, .step = byte, .count = 1};
}

static bool has_left_trie(const states *s, uint32_t key) {
    return states_frame(s, key)->step == new_key.step;
}

static bool is_members(const states *s, const frame *f) {
    return s->g->rules[f->rule].kind == RULE_MEMBERS;
}

static uint32_t seen_around(const states *s, const frame *f) {
    while (!is_members(s, f))
        f = states_frame(s, f->parent);
    return f->seen;
}

static bool is_among(states *s, uint32_t seen, uint32_t key) {
    for (uint32_t link = seen; link && !has_left_trie(s, key); link = states_frame(s, link)->parent, s->work++)
        if (states_frame(s, link)->step == MEMBERS_EXTRA && states_frame(s, link)->seen == key)
            return true;
    return false;
}

// Only what needs an escape has one, and only its short one, so that equal keys have equal bytes.
static bool spell(const rule *r, text_cursor *cursor, uint8_t byte) {
    if (cursor->mode == CURSOR_ESCAPE && (byte == 'u' || byte == 'x' || byte == '/'))
        return false;
    if (!cursor_advance(r->automaton, r->quoting, cursor, byte))
        return false;
    for (const char *letter = "\"\\bfnrt"; cursor->mode == CURSOR_ESCAPE && *letter; letter++) {
        text_cursor escaped = *cursor;
        if (cursor_advance(r->automaton, r->quoting, &escaped, (uint8_t)*letter))
            return true;
    }
    return cursor->mode != CURSOR_ESCAPE;
}

// Searches the trie below `from`, which ends at the first byte that leaves it.
static bool grows_into_new_key(states *s, const rule *r, uint32_t seen, frame from) {
    if (!seen || has_left_trie(s, from.seen))
        return from.cursor.mode != CURSOR_BETWEEN || cursor_can_grow(r->automaton, &from.cursor);
    frame_stack *open = &s->prefixes;
    for (open->count = 0;; from = open->items[--open->count]) {
        for (uint32_t i = 0; i < 256; i++, s->work++) {
            uint8_t byte = (uint8_t)(i + 'a'); // most keys take a letter
            frame next = from, link = longer_key(from.seen, byte);
            if (!spell(r, &next.cursor, byte) || next.cursor.mode == CURSOR_CLOSED)
                continue;
            next.seen = interner_find(&s->frames, &link, sizeof link);
            bool ends = next.cursor.mode == CURSOR_BETWEEN &&
                        automaton_can_end(r->automaton, next.cursor.state, next.cursor.length);
            if (!next.seen || (ends && !is_among(s, seen, next.seen)))
                return true;
            states_push(s, open, &next);
        }
        if (!open->count)
            return false;
    }
}

static bool has_new_ending(states *s, const rule *r, uint32_t seen, const frame *f) {
    bool ends = f->cursor.mode == CURSOR_BETWEEN && automaton_can_end(r->automaton, f->cursor.state, f->cursor.length);
    return (ends && !is_among(s, seen, f->seen)) || grows_into_new_key(s, r, seen, *f);
}

bool key_is_new(states *s, const frame *f) {
    return !is_among(s, seen_around(s, f), f->seen);
}

bool key_can_grow(states *s, const frame *f) {
    return grows_into_new_key(s, &s->g->rules[f->rule], seen_around(s, f), *f);
}

bool key_advance(states *s, frame *f, uint8_t byte) {
    const rule *r = &s->g->rules[f->rule];
    if (!spell(r, &f->cursor, byte))
        return false;
    if (f->cursor.mode == CURSOR_CLOSED)
        return key_is_new(s, f);
    const frame link = longer_key(f->seen, byte);
    f->seen = s->taking || r->scarce ? states_add_frame(s, &link) : interner_find(&s->frames, &link, sizeof link);
    f->seen = f->seen ? f->seen : states_add_frame(s, &new_key);
    return has_new_ending(s, r, seen_around(s, f), f);
}

bool key_is_left(states *s, grammar_rule extra, uint32_t seen) {
    const rule *r = &s->g->rules[extra];
    if (!r->alive || !r->key)
        return false;
    if (r->kind == RULE_TEXT)
        return has_new_ending(s, r, seen, &(frame){.cursor.state = AUTOMATON_START});
    for (uint32_t i = 0; i < r->count; i++)
        if (key_is_left(s, r->parts[i], seen))
            return true;
    return false;
}

static frame with_key(states *s, uint32_t id, uint32_t key) {
    frame f = *states_frame(s, id);
    if (is_members(s, &f)) {
        f.seen = states_add_frame(s, &(frame){.parent = f.seen, .seen = key, .step = MEMBERS_EXTRA});
    } else {
        frame outer = with_key(s, f.parent, key);
        f.parent = states_add_frame(s, &outer);
    }
    return f;
}

frame key_leave(states *s, const frame *f) {
    return with_key(s, f->parent, f->seen);
}
