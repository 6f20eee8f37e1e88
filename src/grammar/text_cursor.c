#include "grammar/text_cursor.h"

#include "base/numbers.h"
#include "grammar/regex.h"
#include "grammar/token_index.h"

enum { FIRST_LOW_SURROGATE = 0xdc00, FIRST_ASTRAL = 0x10000 };

// Whether some code point from `first` to `last` may come next.
static bool allows_any(const automaton *a, const text_cursor *cursor, uint32_t first, uint32_t last) {
    for (uint32_t class = automaton_class(a, first); class < a->class_count && a->starts[class] <= last; class++)
        if (automaton_can_finish(a, automaton_next(a, cursor->state, class), cursor->length + 1))
            return first <= LAST_CODE_POINT;
    return false;
}

bool cursor_can_grow(const automaton *a, const text_cursor *cursor) {
    return allows_any(a, cursor, 0, LAST_CODE_POINT);
}

static bool take_character(const automaton *a, text_cursor *cursor, uint32_t code) {
    uint32_t state = automaton_next(a, cursor->state, automaton_class(a, code)), length = cursor->length + 1;
    // With no upper bound, all lengths past the lower one are alike, and share their masks.
    *cursor = (text_cursor){.state = state, .length = a->most == GRAMMAR_UNBOUNDED ? MIN(length, a->least) : length};
    return automaton_can_finish(a, state, length);
}

// Goes on to a character that is among the `size` from `code` on.
static bool narrow(const automaton *a, text_cursor *cursor, uint32_t code, uint32_t size) {
    if (size == 1)
        return take_character(a, cursor, code);
    // Where the rest cannot change the class, the first block of the class stands for all, which saves many states.
    uint32_t class = automaton_class(a, code);
    cursor->code = code + size <= a->starts[class + 1] ? ROUND_UP(a->starts[class], size) : code;
    return allows_any(a, cursor, code, code + size - 1);
}

static bool begin_character(const automaton *a, text_cursor *cursor, uint8_t byte) {
    if (byte < 0x80)
        return take_character(a, cursor, byte);
    if (byte < 0xc2 || byte > 0xf4)
        return false;
    uint32_t pending = 1U + (byte >= 0xe0) + (byte >= 0xf0), size = 1U << 6 * pending;
    uint32_t code = (byte & 0x3fU >> pending) * size;
    cursor->mode = CURSOR_UTF8;
    cursor->pending = pending;
    // After E0 and F0, the low code points would be overlong.
    return code ? narrow(a, cursor, code, size) : allows_any(a, cursor, pending == 2 ? 0x800 : FIRST_ASTRAL, size - 1);
}

static bool continue_character(const automaton *a, text_cursor *cursor, uint8_t byte) {
    cursor->pending--;
    uint32_t size = 1U << 6U * cursor->pending, code = cursor->code + (byte & 0x3fU) * size;
    bool overlong = !cursor->code && code < (cursor->pending == 1 ? 0x800 : FIRST_ASTRAL);
    return (byte & 0xc0) == 0x80 && !overlong && narrow(a, cursor, code, size);
}

static uint32_t astral_of(uint32_t high_surrogate) {
    return FIRST_ASTRAL + (high_surrogate - FIRST_SURROGATE) * 0x400;
}

static bool continue_hex(const automaton *a, text_cursor *cursor, uint8_t byte) {
    cursor->pending--;
    uint32_t size = 1U << 4U * cursor->pending, code = cursor->code + hex_digit(byte) * size;
    if (hex_digit(byte) > 15)
        return false;
    uint32_t high = MAX(code, FIRST_SURROGATE), high_end = MIN(code + size, FIRST_LOW_SURROGATE);
    if (high >= high_end)
        return narrow(a, cursor, code, size);
    cursor->code = code;
    if (size == 1) {
        cursor->mode = CURSOR_PAIR;
        cursor->pending = 4;
    }
    return allows_any(a, cursor, code, code + size - 1) ||
           allows_any(a, cursor, astral_of(high), astral_of(high_end) - 1);
}

// Takes "\udc" to "\udf", after which the digits are the code point's own.
static bool continue_pair(const automaton *a, text_cursor *cursor, uint8_t byte) {
    if (--cursor->pending)
        return cursor->pending == 1 ? hex_digit(byte) == 0xd : byte == (cursor->pending == 2 ? 'u' : '\\');
    uint32_t block = hex_digit(byte) - 0xc;
    cursor->mode = CURSOR_HEX;
    cursor->pending = 2;
    return block < 4 && narrow(a, cursor, astral_of(cursor->code) + block * 0x100, 0x100);
}

static bool continue_escape(const automaton *a, bool python, text_cursor *cursor, uint8_t byte) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, byte, sizeof letters - 1);
    cursor->mode = CURSOR_HEX;
    cursor->pending = byte == 'x' ? 2 : 4;
    if (python && (byte == 'x' || byte == '\''))
        return byte == 'x' ? allows_any(a, cursor, 0, 0xff) : take_character(a, cursor, byte);
    return letter ? take_character(a, cursor, (uint8_t)meanings[letter - letters]) : byte == 'u';
}

bool cursor_advance(const automaton *a, text_quoting quoting, text_cursor *cursor, uint8_t byte) {
    bool quoted = quoting != QUOTING_NONE, python = quoting > QUOTING_JSON;
    switch (cursor->mode) {
    case CURSOR_UTF8:
        return continue_character(a, cursor, byte);
    case CURSOR_HEX:
        return continue_hex(a, cursor, byte);
    case CURSOR_ESCAPE:
        return continue_escape(a, python, cursor, byte);
    case CURSOR_PAIR:
        return continue_pair(a, cursor, byte);
    default:
        break;
    }
    if (quoted && byte == closing_quote(quoting)) {
        bool ends = automaton_can_end(a, cursor->state, cursor->length);
        *cursor = (text_cursor){.mode = CURSOR_CLOSED};
        return ends;
    }
    if (quoted && byte == '\\') {
        cursor->mode = CURSOR_ESCAPE;
        return cursor_can_grow(a, cursor);
    }
    // Templates that write Python's strings seldom escape their line breaks.
    bool needs_escape = quoted && byte < ' ' && !(python && (byte == '\n' || byte == '\t'));
    return !needs_escape && begin_character(a, cursor, byte);
}

typedef struct state_set {
    uint32_t count;
    uint16_t states[64];
} state_set;

// False if there is no room.
static bool set_add(state_set *set, uint32_t state) {
    for (uint32_t i = 0; i < set->count; i++)
        if (set->states[i] == state)
            return true;
    if (set->count == COUNT_OF(set->states))
        return false;
    set->states[set->count++] = (uint16_t)state;
    return true;
}

uint32_t cursor_plain_length(const automaton *a, const text_cursor *cursor, bool *exact) {
    *exact = false;
    if (cursor->mode != CURSOR_BETWEEN)
        return 0;
    state_set reached = {1, {(uint16_t)cursor->state}};
    for (uint32_t length = 0; length <= MAX_PLAIN_LENGTH; length++) {
        state_set next = {0};
        bool all = true;
        for (uint32_t i = 0; i < reached.count * a->class_count; i++) {
            uint32_t class = i % a->class_count, state = automaton_next(a, reached.states[i / a->class_count], class);
            if (has_plain_character(a->starts[class], a->starts[class + 1] - 1))
                all &= automaton_can_finish(a, state, cursor->length + length + 1) && set_add(&next, state);
        }
        if (!all) {
            *exact = !next.count;
            return length;
        }
        reached = next;
    }
    return MAX_PLAIN_LENGTH + 1;
}
