// A range of numbers as a regular expression. Parsing keeps order, so it is enough to compare a number's digits with a
// decimal that parses to the bound.
#include "base/numbers.h"
#include "grammar/patterns.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FRACTION_DIGITS = 20, USUAL_EXPONENT = 99 };
#define LARGEST_INT64 0x1.fffffffffffffp62
#define LARGEST_WRITTEN_OUT 1e40

typedef struct decimal {
    char mantissa[20]; // such as "1.25"
    int exponent;
} decimal;

// The shortest that parses to `number`, which is not negative.
static decimal decimal_of(double number) {
    char printed[40];
    int places = 0;
    do
        snprintf(printed, sizeof printed, "%.*e", places, number);
    while (strtod(printed, NULL) != number && ++places < DBL_DECIMAL_DIG);
    // The locale chooses the decimal point.
    const char *exponent = strchr(printed, 'e');
    decimal made = {.exponent = (int)strtol(exponent + 1, NULL, 10)};
    snprintf(made.mantissa, sizeof made.mantissa, places ? "%c.%.*s" : "%c", printed[0], places, exponent - places);
    return made;
}

// The digit that counts 10 to the power of `place`.
static char digit_at(const decimal *number, int place) {
    int index = number->exponent - place;
    index += index > 0;
    return index >= 0 && index < (int)strlen(number->mantissa) ? number->mantissa[index] : '0';
}

typedef struct plain_bound {
    char digits[64]; // with no zero at the end of a fraction
    bool cut;        // the bound has more places, and is greater
} plain_bound;

static plain_bound written_out(double bound) {
    plain_bound made = {0};
    // Validators compare an integer with the bound's exact value.
    if (bound >= 0x1p53) {
        snprintf(made.digits, sizeof made.digits, "%.0f", bound);
        return made;
    }
    decimal number = decimal_of(bound);
    size_t length = 0, needed = 0;
    for (int place = MAX(number.exponent, 0); place >= -MAX_FRACTION_DIGITS; place--) {
        if (place == -1)
            made.digits[length++] = '.';
        made.digits[length++] = digit_at(&number, place);
        needed = place >= 0 || made.digits[length - 1] != '0' ? length : needed;
    }
    made.digits[needed] = '\0';
    int fraction_digits = MAX((int)strlen(number.mantissa) - 2, 0);
    made.cut = number.exponent - fraction_digits < -MAX_FRACTION_DIGITS;
    return made;
}

// Looks ahead for an unsigned decimal that is `digits` or more; with `strictly`, more. `look` is '=' or '!'.
static void look_above(text *out, char look, const char *digits, bool strictly) {
    size_t whole = strcspn(digits, "."), groups = 1;
    text_printf(out, "(?%c\\d{%zu}|(?=\\d{%zu})", look, whole + 1, whole);
    for (; *digits; digits++) {
        if (*digits == '.')
            text_add(out, "\\.");
        else
            text_printf(out, *digits == '9' ? "(9" : "([%c-9]|%c", *digits + 1, *digits);
        groups += *digits != '.';
    }
    text_add(out, strictly ? "\\.?0*[1-9]" : "");
    for (; groups; groups--)
        text_add(out, ")");
}

static void add_plain(text *out, const char *sign, double least, double most, bool integer) {
    // Most readers hold an integer in 64 bits, so only a bound leads past them.
    if (most > LARGEST_WRITTEN_OUT)
        most = least > LARGEST_INT64 / 2 ? LARGEST_WRITTEN_OUT : LARGEST_INT64;
    if (least > most)
        return;
    plain_bound low = written_out(least), high = written_out(most);
    text_printf(out, "|%s", sign);
    look_above(out, '=', low.digits, low.cut);
    look_above(out, '!', high.digits, true);
    text_add(out, "(0|[1-9]\\d*)");
    if (!integer)
        text_printf(out, "(\\.\\d{1,%d})?", MAX_FRACTION_DIGITS);
}

static void add_exponent_digits(text *out, const char *sign, int least, int most) {
    if (least > most)
        return;
    char low[12], high[12];
    snprintf(low, sizeof low, "%d", least);
    snprintf(high, sizeof high, "%d", most);
    text_printf(out, "|%s(0(?=\\d$))?", sign);
    look_above(out, '=', low, false);
    look_above(out, '!', high, true);
    text_add(out, "(0|[1-9]\\d*)");
}

// With the exponents from `first` to `last`. A mantissa's bounds may be NULL.
static void add_exponents(text *out, const char *sign, int first, int last, const char *least, const char *most) {
    if (first > last)
        return;
    text_printf(out, "|%s", sign);
    if (least)
        look_above(out, '=', least, false);
    if (most)
        look_above(out, '!', most, true);
    text_printf(out, "[1-9](\\.\\d{1,%d})?[eE](\\x00", MAX_FRACTION_DIGITS);
    add_exponent_digits(out, "-", MAX(-last, 1), -first);
    add_exponent_digits(out, "\\+?", MAX(first, 0), last);
    text_add(out, ")");
}

static void add_scientific(text *out, const char *sign, double least, double most) {
    decimal low = decimal_of(fmax(least, DBL_TRUE_MIN)), high = decimal_of(fmin(most, DBL_MAX));
    if (low.exponent == high.exponent) {
        add_exponents(out, sign, low.exponent, low.exponent, low.mantissa, high.mantissa);
        return;
    }
    // Only a bound leads to an exponent of three digits.
    int first = least > DBL_TRUE_MIN ? low.exponent : MIN(-USUAL_EXPONENT, high.exponent - 9);
    int last = most <= DBL_MAX ? high.exponent : MAX(USUAL_EXPONENT, low.exponent + 9);
    add_exponents(out, sign, MAX(first, low.exponent), low.exponent, low.mantissa, NULL);
    add_exponents(out, sign, MAX(first, low.exponent + 1), MIN(last, high.exponent - 1), NULL, NULL);
    add_exponents(out, sign, high.exponent, MIN(last, high.exponent), NULL, high.mantissa);
}

static void add_magnitudes(text *out, const char *sign, double least, double most, bool integer) {
    if (least > most || least > DBL_MAX)
        return;
    add_plain(out, sign, least, most, integer);
    if (!integer && most > 0)
        add_scientific(out, sign, least, most);
}

void pattern_add_number(text *patterns, double least, double most, bool integer) {
    // A double has no digits left for a fraction of so large a number. No text has \x00.
    text_add(patterns, "^(?!-?\\d{17,}\\.)(\\x00");
    add_magnitudes(patterns, "", least > 0 ? least : 0, most + 0.0, integer);
    if (least < 0)
        add_magnitudes(patterns, "-", most < 0 ? -most : 0, -least, integer);
    pattern_add(patterns, ")$");
}
