#include "engine/calls/literal_grammar.h"

#include "base/numbers.h"

typedef struct speller {
    grammar *g;
    const char *start, *at;
    span filling;
    bool loose;
} speller;

// Whether white space beside this byte keeps two words apart. The literal's ends touch a name or a key.
static bool is_wordlike(char byte) {
    return is_word_byte(byte) || (uint8_t)byte <= BYTE_KEY;
}

static grammar_rule spell_marker(speller *s) {
    size_t length = atom_length(s->at);
    text spelling = {0};
    text_append(&spelling, s->at + 1, MAX(length, 2) - 2);
    grammar_rule made = spelling.failed ? 0 : grammar_marker(s->g, text_string(&spelling));
    text_free(&spelling);
    s->at += length;
    return made;
}

static grammar_rule spell_space(speller *s) {
    const char *from = s->at;
    s->at = skip_space(from);
    grammar_rule same = grammar_literal(s->g, (span){from, (size_t)(s->at - from)});
    bool parts_words = (from == s->start || is_wordlike(from[-1])) && is_wordlike(*s->at);
    return !s->loose || parts_words ? same : GRAMMAR_CHOICE(s->g, same, grammar_space(s->g));
}

// Whether a model may put white space before this byte, where the template has none.
static bool may_follow_space(const speller *s) {
    char before = s->at > s->start ? s->at[-1] : '\0', byte = *s->at;
    if (!s->loose || is_space(before) || is_space(byte))
        return false;
    bool after_markup = before == BYTE_MARKER_END || before == '>' || before == ']';
    return byte == '}' || (byte == ']' && !is_word_byte(before)) || (byte == '"' && before && strchr("{[,:", before)) ||
           (after_markup && strchr("{[<", byte));
}

static grammar_rule spell_until(speller *s, char end);

static grammar_rule spell_next(speller *s) {
    const char *from = s->at;
    if (*from == BYTE_MARKER)
        return spell_marker(s);
    if (is_space(*from))
        return spell_space(s);
    s->at++;
    if (*from == BYTE_ID)
        return grammar_pattern(s->g, "^[\\w-]{1,40}$");
    if (*from == BYTE_NAME || *from == BYTE_KEY)
        return grammar_literal(s->g, s->filling);
    if (*from == BYTE_OPTIONAL)
        return grammar_repeat(s->g, spell_until(s, BYTE_OPTIONAL_END), 0, 1);
    while (is_word_byte(*s->at))
        s->at++;
    return grammar_literal(s->g, (span){from, (size_t)(s->at - from)});
}

static grammar_rule spell_until(speller *s, char end) {
    enum { ROOM = 32 };
    grammar_rule parts[ROOM];
    size_t count = 0;
    while (*s->at && *s->at != end) {
        if (count + 2 > ROOM) {
            parts[0] = grammar_sequence(s->g, parts, count);
            count = 1;
        }
        if (may_follow_space(s))
            parts[count++] = grammar_space(s->g);
        parts[count++] = spell_next(s);
    }
    s->at += *s->at != 0;
    return grammar_sequence(s->g, parts, count);
}

grammar_rule exact_literal(grammar *g, const char *literal, span filling) {
    return spell_until(&(speller){g, literal, literal, filling, false}, 0);
}

grammar_rule loose_literal(grammar *g, const char *literal, span filling) {
    return spell_until(&(speller){g, literal, literal, filling, true}, 0);
}
