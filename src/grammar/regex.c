#include "grammar/regex.h"

#include "base/numbers.h"
#include "grammar/rules.h"
#include "tokenizer/characters.h"

enum { MAX_GROUP_DEPTH = 64 };

typedef struct parser {
    terms *t;
    span source;
    size_t at, depth;
    bool negated; // what matches here is refused, so it must cover the widest reading and not the narrowest
} parser;

static uint32_t refuse(parser *p, const char *what) {
    if (!p->t->g->failure.status)
        error_set(&p->t->g->failure, GNL_ERROR_UNSUPPORTED,
                  "\"pattern\" %.200s cannot be enforced, as it has %s near byte %zu; rewrite or remove it",
                  p->source.data, what, p->at);
    p->at = p->source.length;
    return TERM_NONE;
}

static char peek(const parser *p) {
    return p->source.data[p->at];
}

static bool take(parser *p, const char *word) {
    bool found = !strncmp(p->source.data + p->at, word, strlen(word));
    p->at += found ? strlen(word) : 0;
    return found;
}

static uint32_t single(parser *p, uint32_t code) {
    return term_make(p->t, TERM_RANGE, code, code);
}

// `ranges` has the first and last character of each.
static uint32_t set_of(parser *p, const char *ranges) {
    size_t base = p->t->height;
    span rest = span_of(ranges);
    int32_t first = 0, last = 0;
    for (size_t at = 0; at < rest.length;) {
        at += character_at(rest, at, &first);
        at += character_at(rest, at, &last);
        terms_push(p->t, term_make(p->t, TERM_RANGE, (uint32_t)first, (uint32_t)last));
    }
    return terms_either(p->t, base);
}

uint32_t hex_digit(uint32_t byte) {
    if (byte - '0' < 10)
        return byte - '0';
    return (byte | 0x20) - 'a' < 6 ? (byte | 0x20) - 'a' + 10 : 16;
}

static uint32_t parse_hex(parser *p, int digits) {
    uint32_t code = 0;
    for (; digits; digits--, p->at++) {
        if (hex_digit((uint8_t)peek(p)) > 15)
            return refuse(p, "an unknown escape");
        code = code * 16 + hex_digit((uint8_t)peek(p));
    }
    return single(p, code);
}

#define NOT_ASCII "\xc2\x80\xf4\x8f\xbf\xbf"

static uint32_t parse_escape(parser *p) {
    static const char letters[] = "dwsDWStnvfr";
    static const char *const sets[3][2] = {
        {"09", "09" NOT_ASCII},
        {"09AZ__az", "09AZ__az" NOT_ASCII},
        {"\t\r  ", "\t\r\x1c \xc2\x85\xc2\x85\xc2\xa0\xc2\xa0\xe1\x9a\x80\xe1\x9a\x80\xe2\x80\x80\xe2\x80\x8a"
                   "\xe2\x80\xa8\xe2\x80\xa9\xe2\x80\xaf\xe2\x80\xaf\xe2\x81\x9f\xe2\x81\x9f\xe3\x80\x80\xe3\x80\x80"
                   "\xef\xbb\xbf\xef\xbb\xbf"},
    };
    uint8_t letter = (uint8_t)peek(p);
    if (!letter || letter > 0x7f)
        return refuse(p, "an unknown escape");
    p->at++;
    const char *known = strchr(letters, letter);
    size_t index = known ? (size_t)(known - letters) : SIZE_MAX;
    if (index < 3)
        return set_of(p, sets[index][p->negated]);
    if (index < 6)
        return term_make(p->t, TERM_EXCEPT, set_of(p, sets[index - 3][!p->negated]), 0);
    if (known)
        return single(p, (uint32_t)index - 6 + '\t');
    if (letter == 'x' || letter == 'u')
        return parse_hex(p, letter == 'x' ? 2 : 4);
    if (letter - (unsigned)'0' < 10 || (letter | 0x20U) - 'a' < 26)
        return refuse(p, "a back reference, a word boundary, a property or an unknown escape");
    return single(p, letter);
}

static uint32_t parse_character(parser *p) {
    if (take(p, "\\"))
        return parse_escape(p);
    int32_t code = 0;
    size_t size = character_at(p->source, p->at, &code);
    p->at += size;
    return size ? single(p, (uint32_t)code) : refuse(p, "an unclosed class");
}

static uint32_t parse_class(parser *p) {
    bool except = take(p, "^");
    size_t base = p->t->height;
    p->negated ^= except;
    if (peek(p) == ']')
        refuse(p, "an empty class");
    while (!p->t->g->failure.status && !take(p, "]")) {
        uint32_t item = parse_character(p);
        const term *first = term_at(p->t, item);
        // After a set, as in [\w-.], a dash stands for itself.
        if (first->kind == TERM_RANGE && first->a == first->b && peek(p) == '-' && p->source.data[p->at + 1] != ']') {
            p->at++;
            const term *last = term_at(p->t, parse_character(p));
            item = last->kind == TERM_RANGE && last->a == last->b && last->a >= first->a
                       ? term_make(p->t, TERM_RANGE, first->a, last->a)
                       : refuse(p, "a bad range");
        }
        terms_push(p->t, item);
    }
    p->negated ^= except;
    uint32_t set = terms_either(p->t, base);
    return except ? term_make(p->t, TERM_EXCEPT, set, 0) : set;
}

static uint32_t parse_branches(parser *p);

static uint32_t parse_group(parser *p) {
    bool negative = take(p, "?!"), ahead = negative || take(p, "?=");
    if (!ahead && !take(p, "?:") && peek(p) == '?') {
        if (!(take(p, "?<") || take(p, "?P<")) || peek(p) == '=' || peek(p) == '!')
            return refuse(p, "a lookbehind or a flag");
        p->at += strcspn(p->source.data + p->at, ">");
        take(p, ">");
    }
    if (++p->depth > MAX_GROUP_DEPTH)
        return refuse(p, "groups nested more than 64 deep");
    p->negated ^= negative;
    uint32_t inner = parse_branches(p);
    p->negated ^= negative;
    p->depth--;
    if (!take(p, ")"))
        return refuse(p, "an unclosed group");
    if (!ahead)
        return inner;
    inner = term_then(p->t, inner, TERM_ALL);
    return term_make(p->t, TERM_AHEAD, negative ? term_not(p->t, inner) : inner, 0);
}

static uint32_t parse_atom(parser *p) {
    if (take(p, "("))
        return parse_group(p);
    if (take(p, "["))
        return parse_class(p);
    if (take(p, "."))
        return term_make(p->t, TERM_EXCEPT, set_of(p, p->negated ? "\n\n" : "\n\n\r\r\xe2\x80\xa8\xe2\x80\xa9"), 0);
    if (take(p, "^"))
        return TERM_START;
    // Python's $ also holds before a last line break.
    if (take(p, "$"))
        return p->negated ? term_then(p->t, term_repeat(p->t, single(p, '\n'), 0, 1), TERM_END) : TERM_END;
    return strchr("*+?{", peek(p)) ? refuse(p, "nothing to repeat") : parse_character(p);
}

// Leaves `count` as it is if there are no digits.
static bool parse_count(parser *p, uint32_t *count) {
    size_t start = p->at;
    for (uint32_t value = 0; hex_digit((uint8_t)peek(p)) < 10; p->at++)
        *count = value = MIN(value, 100000000) * 10 + hex_digit((uint8_t)peek(p));
    return p->at > start;
}

static uint32_t parse_repeat(parser *p) {
    uint32_t atom = parse_atom(p);
    uint32_t least = 0, most = GRAMMAR_UNBOUNDED;
    if (take(p, "+")) {
        least = 1;
    } else if (take(p, "?")) {
        most = 1;
    } else if (take(p, "{")) {
        bool counted = parse_count(p, &least);
        if (take(p, ","))
            parse_count(p, &most);
        else
            most = least;
        if (!counted || least > most || !take(p, "}"))
            return refuse(p, "a bad count");
    } else if (!take(p, "*")) {
        return atom;
    }
    take(p, "?"); // lazy or greedy, the same texts match
    if (most != 1)
        return term_looks_ahead(p->t, atom) ? refuse(p, "a repeated lookahead") : term_repeat(p->t, atom, least, most);
    size_t base = p->t->height;
    terms_push(p->t, atom);
    terms_push(p->t, least ? TERM_NONE : TERM_EMPTY);
    return terms_either(p->t, base);
}

static uint32_t parse_branches(parser *p) {
    size_t branches = p->t->height;
    do {
        size_t base = p->t->height;
        while (!strchr("|)", peek(p)))
            terms_push(p->t, parse_repeat(p));
        terms_push(p->t, terms_then(p->t, base, TERM_EMPTY));
    } while (take(p, "|"));
    return terms_either(p->t, branches);
}

uint32_t regex_parse(terms *t, const char *pattern) {
    parser p = {.t = t, .source = span_of(pattern)};
    uint32_t found = term_then(t, parse_branches(&p), TERM_ALL);
    if (peek(&p))
        return refuse(&p, "a stray parenthesis");
    const term *first = term_at(t, found);
    return first->kind == TERM_THEN && first->a == TERM_START ? found : term_then(t, TERM_ALL, found);
}

bool regex_is_supported(grammar *g, const char *pattern) {
    terms t;
    if (terms_begin(&t, g)) {
        regex_parse(&t, pattern);
        if (g->failure.status == GNL_ERROR_UNSUPPORTED) {
            g->failure.status = GNL_OK;
            pattern = NULL;
        }
    }
    terms_free(&t);
    return pattern != NULL;
}
