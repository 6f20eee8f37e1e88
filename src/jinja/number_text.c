// Numbers to and from text. The C library never sees or supplies a decimal point, which depends on the locale.
#include "jinja/print.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DECIMALS = 100, FLOAT_STEPS = 200 };

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

// Writes the fewest digits that identify `real`, which is finite and not negative. Returns the decimal exponent.
static int shortest_digits(double real, char digits[static 20]) {
    char spelling[40];
    for (int decimals = 0; decimals < 17; decimals++) {
        snprintf(spelling, sizeof spelling, "%.*e", decimals, real);
        if (strtod(spelling, NULL) == real)
            break;
    }
    const char *at = spelling;
    for (; *at != 'e'; at++)
        if (is_digit(*at))
            *digits++ = *at;
    *digits = '\0';
    return (int)strtol(at + 1, NULL, 10);
}

void number_add_float(jinja *j, flagged_text *out, value number) {
    static const char zeros[] = "0000000000000000";
    const char *sign = signbit(number.real) && !isnan(number.real) ? "-" : "";
    char spelling[64];
    char digits[20] = "";
    int exponent = isfinite(number.real) ? shortest_digits(fabs(number.real), digits) : 0;
    int count = (int)strlen(digits);
    if (!count)
        snprintf(spelling, sizeof spelling, "%s%s", sign, isnan(number.real) ? "nan" : "inf");
    else if (exponent < -4 || exponent >= 16)
        snprintf(spelling, sizeof spelling, "%s%c%s%se%+03d", sign, *digits, count > 1 ? "." : "", digits + 1,
                 exponent);
    else if (exponent < 0)
        snprintf(spelling, sizeof spelling, "%s0.%.*s%s", sign, -exponent - 1, zeros, digits);
    else if (count <= exponent + 1)
        snprintf(spelling, sizeof spelling, "%s%s%.*s.0", sign, digits, exponent + 1 - count, zeros);
    else
        snprintf(spelling, sizeof spelling, "%s%.*s.%s", sign, exponent + 1, digits, digits + exponent + 1);
    jinja_spend(j, FLOAT_STEPS);
    flagged_add(j, out, span_of(spelling), number.untrusted);
}

value number_fixed(jinja *j, value number, int64_t decimals) {
    if (decimals < 0 || decimals > MAX_DECIMALS || !isfinite(value_real(number)))
        return string_required(j,
                               UNSUPPORTED(j, "only finite numbers can be rounded, to 0 to %d places", MAX_DECIMALS));
    char spelling[320 + MAX_DECIMALS];
    size_t length = (size_t)snprintf(spelling, sizeof spelling, "%.*f", (int)decimals, value_real(number));
    if (decimals) {
        size_t point = strspn(spelling, "-0123456789");
        spelling[point] = '.';
        memmove(spelling + point + 1, spelling + length - decimals, (size_t)decimals + 1);
    }
    jinja_spend(j, FLOAT_STEPS);
    return string_create(j, span_of(spelling), number.untrusted);
}

value number_overflow(jinja *j) {
    return UNSUPPORTED(j, "integers beyond 64 bits are not supported");
}

value number_to_int(jinja *j, double real) {
    return fabs(real) < 0x1p63 ? value_int((int64_t)real) : number_overflow(j);
}

static int digit_value(char byte) {
    if (is_digit(byte))
        return byte - '0';
    int letter = byte | 0x20;
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 10 : 36;
}

// True for a minus.
static bool take_sign(span spelling, size_t *at) {
    if (*at == spelling.length || (spelling.data[*at] != '-' && spelling.data[*at] != '+'))
        return false;
    return spelling.data[(*at)++] == '-';
}

// Copies a run of digits, without the single underscores between them, and counts them.
static size_t take_digits(span spelling, size_t *at, int64_t base, text *digits) {
    size_t count = 0;
    for (; *at < spelling.length; ++*at, count++) {
        size_t next = *at + (count && spelling.data[*at] == '_');
        if (next == spelling.length || digit_value(spelling.data[next]) >= base)
            break;
        *at = next;
        text_append(digits, spelling.data + next, 1);
    }
    return count;
}

static int64_t take_base(span spelling, size_t *at, int64_t base) {
    if (*at + 2 < spelling.length && spelling.data[*at] == '0') {
        int letter = spelling.data[*at + 1] | 0x20;
        int named = (16 * (letter == 'x')) + (8 * (letter == 'o')) + (2 * (letter == 'b'));
        if (named && (!base || base == named)) {
            *at += 2;
            return named;
        }
    }
    return base ? base : 10;
}

value number_parse_int(jinja *j, span spelling, int64_t base) {
    if (base < 0 || base == 1 || base > 36 || !jinja_spend(j, spelling.length))
        return MISSING;
    size_t at = 0;
    int sign = take_sign(spelling, &at) ? -1 : 1;
    base = take_base(spelling, &at, base);
    text digits = {0};
    value number = take_digits(spelling, &at, base, &digits) && at == spelling.length ? value_int(0) : MISSING;
    for (size_t i = 0; number.kind == VALUE_INT && i < digits.length; i++)
        if (__builtin_mul_overflow(number.integer, base, &number.integer) ||
            __builtin_add_overflow(number.integer, sign * digit_value(digits.data[i]), &number.integer))
            number = number_overflow(j);
    jinja_check_memory(j, !digits.failed);
    text_free(&digits);
    return number;
}

static bool is_word_in_any_case(span spelling, const char *word) {
    size_t same = 0;
    while (same < spelling.length && word[same] && (spelling.data[same] | 0x20) == word[same])
        same++;
    return same == spelling.length && !word[same];
}

value number_parse_float(jinja *j, span spelling) {
    size_t at = 0;
    double sign = take_sign(spelling, &at) ? -1 : 1;
    span word = {spelling.data + at, spelling.length - at};
    if (is_word_in_any_case(word, "nan"))
        return value_float(NAN);
    if (is_word_in_any_case(word, "inf") || is_word_in_any_case(word, "infinity"))
        return value_float(sign * INFINITY);
    text digits = {0};
    text power = {0};
    size_t decimals = 0;
    take_digits(spelling, &at, 10, &digits);
    if (at < spelling.length && spelling.data[at] == '.') {
        at++;
        decimals = take_digits(spelling, &at, 10, &digits);
    }
    bool valid = digits.length > 0;
    if (at < spelling.length && (spelling.data[at] | 0x20) == 'e') {
        at++;
        text_add(&power, take_sign(spelling, &at) ? "-" : "");
        valid = take_digits(spelling, &at, 10, &power) && valid;
    }
    double exponent = fmax(-1e9, fmin(1e9, strtod(text_string(&power), NULL)));
    text_printf(&digits, "e%.0f", exponent - (double)decimals);
    value number = value_float(sign * strtod(text_string(&digits), NULL));
    jinja_check_memory(j, !digits.failed && !power.failed);
    jinja_spend(j, FLOAT_STEPS + at);
    text_free(&digits);
    text_free(&power);
    return valid && at == spelling.length ? number : MISSING;
}
