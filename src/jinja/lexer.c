#include "jinja/lexer.h"

#include "base/array.h"
#include "jinja/print.h"

#include <stdlib.h>
#include <utf8proc.h>

typedef struct lexer {
    jinja *j;
    value source;
    span bytes;
    size_t at, counted; // `j->line` is the line of `counted`
    lexeme *lexemes;
    size_t count, capacity;
} lexer;

#define SYNTAX_ERROR(l, ...) jinja_fail((l)->j, GNL_ERROR_FORMAT, __VA_ARGS__)

static char byte_at(const lexer *l, size_t at) {
    return at < l->bytes.length ? l->bytes.data[at] : (char)0;
}

static bool has_at(const lexer *l, size_t at, const char *wanted) {
    size_t length = strlen(wanted);
    return at + length <= l->bytes.length && memcmp(l->bytes.data + at, wanted, length) == 0;
}

static size_t after_spaces(const lexer *l, size_t at) {
    for (size_t next = at; at < l->bytes.length && unicode_is_space(utf8_next(l->bytes, &next));)
        at = next;
    return at;
}

static void count_lines(lexer *l) {
    for (; l->counted < l->at; l->counted++)
        l->j->line += l->bytes.data[l->counted] == '\n';
}

// Adds the token that runs from the current place to `end`, and moves there.
static void emit(lexer *l, lexeme_kind kind, size_t end, value content) {
    count_lines(l);
    if (jinja_check_memory(l->j, ARRAY_RESERVE(l->lexemes, l->capacity, l->count + 1)))
        l->lexemes[l->count++] = (lexeme){kind, l->j->line, {l->bytes.data + l->at, end - l->at}, content};
    l->at = end;
}

// Emits the text up to the tag that opens at `end`, less the white space that the tag removes.
static void emit_text(lexer *l, size_t end) {
    value piece = value_part(l->source, l->at, end);
    char sign = byte_at(l, end + 2);
    if (end < l->bytes.length && sign != '+' && (sign == '-' || byte_at(l, end + 1) != '{')) {
        size_t line_start = end;
        while (line_start > l->at && byte_at(l, line_start - 1) != '\n')
            line_start--;
        if (sign == '-')
            piece = string_strip(l->j, piece, NONE, SIDE_RIGHT);
        else if ((!line_start || byte_at(l, line_start - 1) == '\n') && after_spaces(l, line_start) == end)
            piece = value_part(l->source, l->at, line_start);
    }
    if (piece.length)
        emit(l, LEXEME_TEXT, end, piece);
    l->at = end;
}

static size_t after_opener(const lexer *l, size_t at) {
    return at + 2 + (byte_at(l, at + 2) == '-' || byte_at(l, at + 2) == '+');
}

// The place after a closer and the white space it removes, or 0 when there is none at `at`.
static size_t after_closer(const lexer *l, size_t at, const char *closer, bool trims_newline) {
    if (byte_at(l, at) == '-' && has_at(l, at + 1, closer))
        return after_spaces(l, at + 3);
    if (trims_newline && byte_at(l, at) == '+' && has_at(l, at + 1, closer))
        return at + 3;
    return has_at(l, at, closer) ? at + 2 + (trims_newline && byte_at(l, at + 2) == '\n') : 0;
}

// The place after a tag that holds just this word, or 0.
static size_t after_bare_tag(const lexer *l, size_t at, const char *word, bool trims_newline) {
    if (!has_at(l, at, "{%"))
        return 0;
    at = after_spaces(l, after_opener(l, at));
    return has_at(l, at, word) ? after_closer(l, after_spaces(l, at + strlen(word)), "%}", trims_newline) : 0;
}

static void lex_raw(lexer *l) {
    for (size_t at = l->at; at < l->bytes.length; at++) {
        size_t end = after_bare_tag(l, at, "endraw", true);
        if (end) {
            emit_text(l, at);
            l->at = end;
            return;
        }
    }
    SYNTAX_ERROR(l, "{%% raw %%} is never closed");
}

static void skip_comment(lexer *l) {
    for (size_t at = after_opener(l, l->at); at < l->bytes.length; at++) {
        size_t end = after_closer(l, at, "#}", true);
        if (end) {
            l->at = end;
            return;
        }
    }
    SYNTAX_ERROR(l, "a comment is never closed");
}

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static size_t lex_numeric_escape(lexer *l, size_t at, flagged_text *out) {
    char letter = byte_at(l, at);
    bool octal = is_digit(letter);
    size_t start = at + !octal;
    size_t wanted = (3 * octal) + (2 * (letter == 'x')) + (4 * (letter == 'u')) + (8 * (letter == 'U'));
    char digits[9] = "";
    for (at = start; at < start + wanted && byte_at(l, at); at++) {
        if (!strchr(octal ? "01234567" : "0123456789abcdefABCDEF", byte_at(l, at)))
            break;
        digits[at - start] = byte_at(l, at);
    }
    unsigned long code = strtoul(digits, NULL, octal ? 8 : 16);
    if ((!octal && at < start + wanted) || code > 0x10ffff || !utf8proc_codepoint_valid((int32_t)code))
        SYNTAX_ERROR(l, "a \\%c escape is not a character", letter);
    else
        flagged_add_character(l->j, out, (int32_t)code, false);
    return at;
}

// `at` is just after a backslash. Returns the place after the escape.
static size_t lex_escape(lexer *l, size_t at, flagged_text *out) {
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = byte_at(l, at);
    const char *found = memchr(letters, letter, sizeof letters - 1);
    if (found || letter == '\n') {
        flagged_add(l->j, out, found ? (span){meanings + (found - letters), 1} : span_of(""), false);
        return at + 1;
    }
    if (letter && strchr("01234567xuU", letter))
        return lex_numeric_escape(l, at, out);
    if (letter == 'N' || (uint8_t)letter >= 0x80)
        jinja_fail(l->j, GNL_ERROR_UNSUPPORTED, "a backslash before N or a non-ASCII character is not supported");
    flagged_add(l->j, out, span_of("\\"), false);
    return at;
}

static void lex_string(lexer *l) {
    char quote = byte_at(l, l->at);
    flagged_text out = {0};
    size_t at = l->at + 1;
    while (at < l->bytes.length && byte_at(l, at) != quote && !l->j->failed) {
        size_t start = at;
        while (at < l->bytes.length && byte_at(l, at) != quote && byte_at(l, at) != '\\')
            at++;
        flagged_add_string(l->j, &out, value_part(l->source, start, at));
        if (byte_at(l, at) == '\\')
            at = lex_escape(l, at + 1, &out);
    }
    value content = flagged_finish(l->j, &out);
    if (byte_at(l, at) == quote)
        emit(l, LEXEME_LITERAL, at + 1, content);
    else
        SYNTAX_ERROR(l, "a string is never closed");
}

static size_t after_digits(const lexer *l, size_t at) {
    while (is_digit(byte_at(l, at)) || (byte_at(l, at) == '_' && is_digit(byte_at(l, at + 1))))
        at++;
    return at;
}

static size_t after_name(const lexer *l, size_t at) {
    for (size_t next = at; at < l->bytes.length; at = next) {
        int32_t code = utf8_next(l->bytes, &next);
        utf8proc_category_t category = utf8proc_category(code);
        if (code != '_' && (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NL))
            break;
    }
    return at;
}

static void lex_number(lexer *l) {
    size_t whole_end = after_digits(l, l->at);
    size_t end = whole_end;
    if (byte_at(l, l->at - 1) != '.') { // pair.0.1 has two indexes
        if (byte_at(l, end) == '.' && is_digit(byte_at(l, end + 1)))
            end = after_digits(l, end + 1);
        size_t exponent = end + 1 + (byte_at(l, end + 1) == '-' || byte_at(l, end + 1) == '+');
        if ((byte_at(l, end) | 0x20) == 'e' && is_digit(byte_at(l, exponent)))
            end = after_digits(l, exponent);
    }
    bool is_float = end > whole_end;
    if (!is_float && byte_at(l, l->at) == '0' && byte_at(l, end) && strchr("xXoObB", byte_at(l, end)))
        end = after_name(l, end);
    span spelling = {l->bytes.data + l->at, end - l->at};
    value number = is_float ? number_parse_float(l->j, spelling) : number_parse_int(l->j, spelling, 0);
    if (number.kind == VALUE_MISSING)
        SYNTAX_ERROR(l, "'%.*s' is not a number", (int)spelling.length, spelling.data);
    emit(l, LEXEME_LITERAL, end, number);
}

// Returns the change in the number of open brackets.
static int lex_token(lexer *l) {
    char first = byte_at(l, l->at);
    char pair[] = {first, byte_at(l, l->at + 1)};
    size_t name_end = after_name(l, l->at);
    if (first == '"' || first == '\'')
        lex_string(l);
    else if (is_digit(first))
        lex_number(l);
    else if (name_end > l->at)
        emit(l, LEXEME_NAME, name_end, value_part(l->source, l->at, name_end));
    else if (words_include("// ** == != <= >= ", (span){pair, 2}))
        emit(l, LEXEME_SYMBOL, l->at + 2, MISSING);
    else if (first && strchr("+-*/%~[](){}<>=.:|,", first))
        emit(l, LEXEME_SYMBOL, l->at + 1, MISSING);
    else
        SYNTAX_ERROR(l, "a tag holds an unexpected character (byte 0x%02x)", (uint8_t)first);
    return (first == '(' || first == '[' || first == '{') - (first == ')' || first == ']' || first == '}');
}

static void lex_tag(lexer *l) {
    bool is_output = byte_at(l, l->at + 1) == '{';
    uint32_t line = l->j->line;
    emit(l, is_output ? LEXEME_OPEN_OUTPUT : LEXEME_OPEN_TAG, after_opener(l, l->at), MISSING);
    for (int brackets = 0; !l->j->failed;) {
        l->at = after_spaces(l, l->at);
        count_lines(l);
        size_t end = brackets > 0 ? 0 : after_closer(l, l->at, is_output ? "}}" : "%}", !is_output);
        if (end) {
            emit(l, LEXEME_CLOSE, l->at + 2, MISSING);
            l->at = end;
            return;
        }
        if (l->at == l->bytes.length) {
            l->j->line = line;
            SYNTAX_ERROR(l, "a tag or a bracket is never closed");
            return;
        }
        brackets += lex_token(l);
    }
}

// Without a BOM or a final newline, and with every line ending in \n.
static value normalize(jinja *j, span source) {
    size_t start = source.length >= 3 && memcmp(source.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    flagged_text out = {0};
    for (size_t at = start; at <= source.length; at++) {
        bool at_end = at == source.length;
        if (!at_end && source.data[at] != '\r')
            continue;
        flagged_add(j, &out, (span){source.data + start, at - start}, false);
        if (!at_end && (at + 1 == source.length || source.data[at + 1] != '\n'))
            flagged_add(j, &out, span_of("\n"), false);
        start = at + 1;
    }
    value s = flagged_finish(j, &out);
    s.length -= s.length && string_span(s).data[s.length - 1] == '\n';
    return s;
}

lexeme *jinja_lex(jinja *j, span source) {
    if (source.length > JINJA_MAX_SOURCE_BYTES)
        jinja_fail(j, GNL_ERROR_FORMAT, "it is over the limit of %d MiB", JINJA_MAX_SOURCE_BYTES >> 20);
    else if (!utf8_is_valid(source))
        jinja_fail(j, GNL_ERROR_FORMAT, "it is not UTF-8 text");
    if (j->failed)
        return NULL;
    lexer l = {.j = j, .source = normalize(j, source)};
    l.bytes = string_span(l.source);
    j->line = 1;
    while (l.at < l.bytes.length && !j->failed) {
        size_t tag = l.at;
        while (tag < l.bytes.length && !has_at(&l, tag, "{{") && !has_at(&l, tag, "{%") && !has_at(&l, tag, "{#"))
            tag++;
        emit_text(&l, tag);
        count_lines(&l);
        size_t raw = after_bare_tag(&l, tag, "raw", false);
        if (raw) {
            l.at = raw;
            lex_raw(&l);
        } else if (has_at(&l, tag, "{#")) {
            skip_comment(&l);
        } else if (tag < l.bytes.length) {
            lex_tag(&l);
        }
    }
    emit(&l, LEXEME_END, l.at, MISSING);
    if (!j->failed)
        return l.lexemes;
    free(l.lexemes);
    return NULL;
}
