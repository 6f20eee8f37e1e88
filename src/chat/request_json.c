#include "chat/request_json.h"

#include "base/numbers.h"
#include "gunnel/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// The surrogate that an escape at `at` stands for: 'h' for high, 'l' for low, or else 0.
static char surrogate_at(span source, size_t at) {
    if (at + 6 > source.length || memcmp(source.data + at, "\\u", 2) != 0 || (source.data[at + 2] | ' ') != 'd')
        return 0;
    char digit = (char)(source.data[at + 3] | ' ');
    if (digit >= 'c' && digit <= 'f')
        return 'l';
    return digit == '8' || digit == '9' || digit == 'a' || digit == 'b' ? 'h' : 0;
}

// JavaScript cuts strings between the halves of a character, and then writes the half as an escape.
// Returns where the string ends.
static size_t mend_string(span source, size_t at, text *out) {
    size_t copied = at++;
    while (at < source.length && source.data[at] != '"') {
        char surrogate = source.data[at] == '\\' ? surrogate_at(source, at) : 0;
        if (surrogate == 'h' && surrogate_at(source, at + 6) == 'l') {
            at += 12;
        } else if (surrogate) {
            text_append(out, source.data + copied, at - copied);
            text_add(out, "\\ufffd");
            copied = at += 6;
        } else {
            at += source.data[at] == '\\' ? 2 : 1;
        }
    }
    at = MIN(at + 1, source.length);
    text_append(out, source.data + copied, at - copied);
    return at;
}

// Orders integers of one sign by their magnitude.
static int compare_digits(span a, span b) {
    return a.length == b.length ? memcmp(a.data, b.data, a.length) : (a.length > b.length) - (a.length < b.length);
}

// `key` is the latest, with its quotes. A schema's bound is rounded inwards, and one of its values is not rounded.
static void mend_integer(span integer, span key, text *out) {
    char digits[320];
    bool negative = integer.data[0] == '-';
    span limit = span_of(negative ? "-9223372036854775808" : "9223372036854775807");
    if (compare_digits(integer, limit) <= 0 || integer.length > 300) {
        text_append(out, integer.data, integer.length);
        return;
    }
    snprintf(digits, sizeof digits, "%.*s", (int)integer.length, integer.data);
    double number = strtod(digits, NULL);
    snprintf(digits, sizeof digits, "%.0f", number);
    int excess = compare_digits(span_of(digits), integer) * (negative ? -1 : 1);
    if (excess && (span_is(key, "\"const\"") || span_is(key, "\"enum\""))) {
        text_append(out, integer.data, integer.length);
        return;
    }
    if (excess > 0 && (span_is(key, "\"maximum\"") || span_is(key, "\"exclusiveMaximum\"")))
        number = nextafter(number, -INFINITY);
    if (excess < 0 && (span_is(key, "\"minimum\"") || span_is(key, "\"exclusiveMinimum\"")))
        number = nextafter(number, INFINITY);
    text_printf(out, "%.0f.0", number);
}

static size_t skip(span source, size_t at, const char *bytes) {
    while (at < source.length && source.data[at] && strchr(bytes, source.data[at]))
        at++;
    return at;
}

static text mend(span source, bool integers) {
    text out = {0};
    span string = {0}, key = {0};
    for (size_t at = 0, end = 0; at < source.length; at = end) {
        if (source.data[at] == '"') {
            end = mend_string(source, at, &out);
            string = (span){source.data + at, end - at};
            continue;
        }
        key = source.data[at] == ':' ? string : key;
        end = MAX(skip(source, at, "+-.0123456789eE"), at + 1);
        span word = {source.data + at, end - at};
        if (integers && skip(source, at + (source.data[at] == '-'), "0123456789") == end)
            mend_integer(word, key, &out);
        else
            text_append(&out, word.data, word.length);
    }
    return out;
}

static json_t *parse(span source, bool round_integers, json_error_t *problem) {
    json_t *parsed = json_loadb(source.data, source.length, JSON_ALLOW_NUL, problem);
    if (parsed)
        return parsed;
    text mended = mend(source, round_integers);
    if (!mended.failed && !span_equal(source, (span){mended.data, mended.length}))
        parsed = json_loadb(mended.data, mended.length, JSON_ALLOW_NUL, problem);
    text_free(&mended);
    return parsed;
}

json_t *chat_arguments_parse(span source) {
    json_t *parsed = parse(source, false, NULL);
    if (json_is_object(parsed))
        return parsed;
    json_decref(parsed);
    return NULL;
}

// `example` ends the message about text that is no JSON.
static bool parse_named(json_t **value, const char *source, const char *name, const char *example, gnl_error *error) {
    size_t length = strlen(source);
    if (length > GNL_MAX_REQUEST_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "%s is over %d MiB; shorten it", name, GNL_MAX_REQUEST_BYTES >> 20);
    size_t bom = strncmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    *value = parse((span){source + bom, length - bom}, true, &problem);
    if (!*value && json_error_code(&problem) == json_error_numeric_overflow)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "%s has a number that does not fit 64 bits: %s (line %d, column %d); "
                    "give a smaller one, or write it as a string",
                    name, problem.text, problem.line, problem.column);
    return *value ||
           FAIL(error, GNL_ERROR_ARGUMENT, "%s is not valid JSON: %s (line %d, column %d); it must be UTF-8 such as %s",
                name, problem.text, problem.line, problem.column, example);
}

bool chat_request_parse(json_t **body, const char *source, gnl_error *error) {
    return parse_named(body, source, "the chat request", "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}]}",
                       error);
}

bool chat_schema_parse(json_t **schema, const char *source, const char *name, gnl_error *error) {
    return parse_named(schema, source, name, "{\"type\": \"object\"}", error);
}
