#include "grammar/patterns.h"

#include "base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void pattern_add(text *patterns, const char *pattern) {
    text_append(patterns, pattern, strlen(pattern) + 1);
}

void pattern_quote(text *pattern, span bytes) {
    for (size_t i = 0; i < bytes.length; i++)
        text_printf(pattern, (uint8_t)bytes.data[i] < 0x80 ? "\\x%02x" : "%c", (uint8_t)bytes.data[i]);
}

void pattern_add_without(text *patterns, const char *excluded) {
    if (!excluded || !*excluded)
        return;
    text_add(patterns, "^(?![\\s\\S]*");
    pattern_quote(patterns, span_of(excluded));
    pattern_add(patterns, ")");
}

#define DATE                                                                                                           \
    "(?!0000)(\\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|"             \
    "(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
#define HOUR "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME HOUR ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" HOUR ")"
#define AMOUNT "\\d{1,9}"
#define PERIOD "T(" AMOUNT "H(" AMOUNT "M(" AMOUNT "S)?)?|" AMOUNT "M(" AMOUNT "S)?|" AMOUNT "S)"
#define LABEL "[a-zA-Z\\d]+(-[a-zA-Z\\d]+)*"
#define BYTE "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define HEX "[\\da-fA-F]"
#define GROUP HEX "{1,4}"
#define GROUPS "(" GROUP "(:" GROUP ")*)?"
#define URI_PART "([\\w.~!$&'()*+,;=:@/?-]|%" HEX HEX ")*"
#define URI_REST URI_PART "(#" URI_PART ")?"
#define URI                                                                                                            \
    "[a-z][a-z\\d+.-]*:(//(" LABEL "(\\." LABEL ")*(:\\d{1,4})?((?=[/?#])" URI_REST ")?|/" URI_REST                    \
    ")|(?=\\w)" URI_REST ")"

// Each allows the usual part of its format. The names are between spaces.
static const struct {
    const char *names, *pattern;
} formats[] = {
    {" date ", DATE},
    {" time ", TIME},
    {" date-time ", DATE "T" TIME},
    {" duration ", "P(" AMOUNT "W|" PERIOD "|(" AMOUNT "Y(" AMOUNT "M(" AMOUNT "D)?)?|" AMOUNT "M(" AMOUNT "D)?|" AMOUNT
                   "D)(" PERIOD ")?)"},
    {" uuid ", HEX "{8}(-" HEX "{4}){3}-" HEX "{12}"},
    {" email idn-email ", "[\\w%+'-]+(\\.[\\w%+'-]+)*@(" LABEL "\\.)+[a-zA-Z]{2,}"},
    {" hostname idn-hostname ", "(?=[^.]{1,63}(\\.[^.]{1,30}){0,6}$)(" LABEL "\\.)*(?=[a-zA-Z])" LABEL},
    {" ipv4 ", BYTE "(\\." BYTE "){3}"},
    {" ipv6 ", GROUP "(:" GROUP "){7}|(?!:*(" HEX "+:+){7}" HEX ")" GROUPS "::" GROUPS},
    {" uri iri ", URI},
    {" uri-reference iri-reference ", URI "|(?!//|[^/?#]*:)" URI_REST},
    {" json-pointer ", "(/([^/~]|~[01])*)*"},
    {" regex uri-template relative-json-pointer ", NULL},
};

bool pattern_add_format(text *patterns, const char *format) {
    char name[32];
    snprintf(name, sizeof name, " %.28s ", format);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!strstr(formats[i].names, name))
            continue;
        if (!formats[i].pattern)
            return false;
        text_printf(patterns, "^(%s)$%c", formats[i].pattern, 0);
    }
    return true;
}

enum { MAX_FRACTION_DIGITS = 20 };
#define LARGEST_INTEGER 0x1.fffffffffffffp62

// Matches the start of each unsigned decimal that parses to `bound` or more; or, with `strictly`, of each that may
// parse to more. Parsing keeps order, so it is enough to compare digits with a decimal that parses to the bound.
static void add_above(text *out, double bound, bool strictly) {
    char digits[64] = "";
    double parsed = -1;
    for (int places = 0; places <= MAX_FRACTION_DIGITS && parsed != bound; places++) {
        snprintf(digits, sizeof digits, "%.*f", places, bound);
        parsed = strtod(digits, NULL);
    }
    if (parsed != bound)
        strictly = parsed < bound;
    size_t whole = strspn(digits, "0123456789"), groups = 0;
    text_printf(out, "\\d{%zu}|(?=\\d{%zu})", whole + 1, whole);
    for (size_t i = 0; digits[i]; i++) {
        // The locale chooses the decimal point.
        if (i == whole)
            text_add(out, "\\.");
        if (digits[i] < '0' || digits[i] > '9')
            continue;
        text_printf(out, digits[i] == '9' ? "(9" : "([%c-9]|%c", digits[i] + 1, digits[i]);
        groups++;
    }
    text_add(out, strictly ? "\\.?0*[1-9]" : "");
    for (; groups; groups--)
        text_add(out, ")");
}

static void add_magnitudes(text *out, const char *sign, double least, double most, bool integer) {
    if (least > most || least > LARGEST_INTEGER)
        return;
    text_printf(out, "|%s(?=", sign);
    add_above(out, least, false);
    text_add(out, ")(?!");
    add_above(out, fmin(most, LARGEST_INTEGER), true);
    text_add(out, ")(0|[1-9]\\d*)");
    if (integer)
        return;
    text_printf(out, "(\\.\\d{1,%d})?", MAX_FRACTION_DIGITS);
    // An exponent may follow only where any value of it stays in range.
    bool small = least <= 1e-99 && most >= 1, large = least <= 1 && most >= 1e100;
    if (small || large)
        text_printf(out, "|%s[1-9](\\.\\d{1,%d})?[eE](%s|%s)(0?[1-9]|[1-9]\\d)", sign, MAX_FRACTION_DIGITS,
                    small ? "-" : "\\+?", large ? "\\+?" : "-");
}

void pattern_add_number(text *patterns, double least, double most, bool integer) {
    // A fraction makes a number a double, which no longer holds every integer of 16 digits. No text has \x00.
    text_add(patterns, "^(?!-?\\d{16,19}\\.)(\\x00");
    add_magnitudes(patterns, "", least > 0 ? least : 0, most + 0.0, integer);
    if (least < 0)
        add_magnitudes(patterns, "-", most < 0 ? -most : 0, -least, integer);
    pattern_add(patterns, ")$");
}
