#include "grammar/patterns.h"

#include "base/numbers.h"

#include <stdio.h>

void pattern_add(text *patterns, const char *pattern) {
    text_append(patterns, pattern, strlen(pattern) + 1);
}

void pattern_add_mismatch(text *patterns, const char *pattern) {
    text_printf(patterns, "^(?![\\s\\S]*(?:%s))%c", pattern, 0);
}

// Appends what matches just these bytes.
static void pattern_quote(text *pattern, span bytes) {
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

void pattern_add_none_of(text *patterns, json_t *object) {
    if (!json_object_size(object))
        return;
    text_add(patterns, "^(?!\\x00");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        text_add(patterns, "|");
        pattern_quote(patterns, span_of(json_object_iter_key(at)));
        text_add(patterns, "$");
    }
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
