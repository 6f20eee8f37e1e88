// The three pattern languages of Python that templates use: %, str.format and strftime.
#include "jinja/print.h"

#include <stdio.h>

typedef struct formatter {
    jinja *j;
    value pattern;
    size_t at;
    flagged_text out;
} formatter;

// [0]width[.precision]type, which both % and str.format accept.
typedef struct field {
    char align; // '<', '>', '0' to pad after the sign, or 0 for the type's own
    char type;
    int64_t width, precision;
} field;

static char peek(const formatter *f) {
    return f->at < f->pattern.length ? string_span(f->pattern).data[f->at] : (char)0;
}

static bool accept(formatter *f, char wanted) {
    bool found = peek(f) == wanted;
    f->at += found;
    return found;
}

// Copies the pattern up to one of two bytes. False at its end.
static bool copy_until(formatter *f, char one, char other) {
    size_t start = f->at;
    while (f->at < f->pattern.length && peek(f) != one && peek(f) != other)
        f->at++;
    flagged_add_string(f->j, &f->out, value_part(f->pattern, start, f->at));
    return jinja_spend(f->j, (f->at - start) / 4) && f->at < f->pattern.length;
}

static int64_t take_number(formatter *f) {
    int64_t number = 0;
    for (; peek(f) >= '0' && peek(f) <= '9' && jinja_spend(f->j, 1); f->at++)
        number = MIN((number * 10) + (peek(f) - '0'), INT32_MAX);
    return number;
}

static field take_field(formatter *f, char align) {
    field made = {.align = align};
    if (accept(f, '0') && !align)
        made.align = '0';
    made.width = take_number(f);
    made.precision = accept(f, '.') ? take_number(f) : -1;
    if (peek(f) != '}' && peek(f)) {
        made.type = peek(f);
        f->at++;
    }
    return made;
}

static value convert(jinja *j, value v, const field *spec) {
    if (spec->type == 's' || spec->type == 'r') {
        value s = spec->type == 's' ? value_to_string(j, v) : value_to_repr(j, v);
        return spec->precision < 0 ? s : value_part(s, 0, string_offset(j, s, spec->precision));
    }
    if (spec->type != 'f' && ((spec->type != 'd' && spec->type != 'i') || spec->precision >= 0))
        return string_required(j, UNSUPPORTED(j, "only the formats s, r, d and f are supported"));
    if (!value_is_number(v))
        return string_required(j, value_reject(j, v, "format as a number"));
    if (spec->type == 'f')
        return number_fixed(j, v, spec->precision < 0 ? 6 : spec->precision);
    value whole = v.kind == VALUE_FLOAT ? number_to_int(j, v.real) : value_int(v.integer);
    return value_to_string(j, value_flagged(whole, v.untrusted));
}

static void add_field(formatter *f, value v, const field *spec) {
    value s = convert(f->j, v, spec);
    int64_t padding = spec->width ? spec->width - (int64_t)string_characters(f->j, s) : 0;
    bool zeros = spec->align == '0' && spec->type != 's' && spec->type != 'r';
    size_t head = spec->align == '<' ? s.length : zeros && string_span(s).data[0] == '-';
    flagged_add_string(f->j, &f->out, value_part(s, 0, head));
    flagged_repeat(f->j, &f->out, zeros ? '0' : ' ', padding);
    flagged_add_string(f->j, &f->out, value_part(s, head, s.length));
}

static value take_name(formatter *f, const char *enders) {
    size_t start = f->at;
    while (!strchr(enders, peek(f)) && jinja_spend(f->j, 1))
        f->at++;
    return value_part(f->pattern, start, f->at);
}

value format_percent(jinja *j, value pattern, value arguments) {
    formatter f = {.j = j, .pattern = pattern};
    bool several = arguments.kind == VALUE_TUPLE;
    uint32_t count = several ? arguments.length : 1;
    uint32_t used = 0;
    while (copy_until(&f, '%', '%')) {
        f.at++;
        value v = MISSING;
        if (accept(&f, '%')) {
            flagged_add_string(j, &f.out, value_part(pattern, f.at - 1, f.at));
            continue;
        }
        if (arguments.kind == VALUE_DICT && accept(&f, '(')) {
            v = dict_get(j, arguments, take_name(&f, ")"));
            accept(&f, ')');
        } else if (used < count) {
            v = several ? list_at(arguments, used) : arguments;
            used++;
        }
        if (v.kind == VALUE_MISSING)
            jinja_fail(j, GNL_ERROR_ARGUMENT, "a format lacks an argument");
        field spec = take_field(&f, accept(&f, '-') ? '<' : 0);
        add_field(&f, v, &spec);
    }
    // Python lets a lone argument go unused if it has items to look up.
    if (used < count && arguments.kind != VALUE_DICT && arguments.kind != VALUE_LIST &&
        arguments.kind != VALUE_UNDEFINED && arguments.kind != VALUE_RANGE)
        jinja_fail(j, GNL_ERROR_ARGUMENT, "a format has too many arguments");
    return flagged_finish(j, &f.out);
}

static field take_brace_field(formatter *f, value v) {
    field spec = {.type = 's', .precision = -1};
    if (accept(f, '!')) {
        spec.type = accept(f, 'r') ? 'r' : '?';
    } else if (accept(f, ':')) {
        char align = (char)(peek(f) == '<' || peek(f) == '>' ? peek(f) : 0);
        f->at += align != 0;
        bool zero = peek(f) == '0';
        spec = take_field(f, align);
        bool is_text = v.kind == VALUE_STRING;
        if (!spec.type && (is_text || v.kind == VALUE_INT))
            spec.type = is_text ? 's' : 'd';
        if (!spec.align && is_text)
            spec.align = '<';
        bool suits = is_text ? spec.type == 's' : spec.type == 'f' || (spec.type == 'd' && value_is_int(v));
        if (!suits || (zero && (align || is_text)))
            spec.type = '?';
    }
    if (!accept(f, '}'))
        spec.type = '?';
    return spec;
}

value format_braces(jinja *j, value pattern, value arguments, value keywords) {
    formatter f = {.j = j, .pattern = pattern};
    int64_t next = 0;
    while (copy_until(&f, '{', '}')) {
        char brace = peek(&f);
        f.at++;
        if (accept(&f, brace)) {
            flagged_add_string(j, &f.out, value_part(pattern, f.at - 1, f.at));
            continue;
        }
        value key = take_name(&f, "!:}");
        value index = key.length ? number_parse_int(j, string_span(key), 10) : value_int(next++);
        value v = dict_get(j, keywords, key);
        if (index.kind == VALUE_INT && (uint64_t)index.integer < arguments.length)
            v = list_at(arguments, (size_t)index.integer);
        if (brace == '}' || v.kind == VALUE_MISSING)
            jinja_fail(j, GNL_ERROR_ARGUMENT, "a format has a stray brace, or a field that is not an argument");
        field spec = take_brace_field(&f, v);
        add_field(&f, v, &spec);
    }
    return flagged_finish(j, &f.out);
}

typedef struct calendar {
    int year, month, day, day_of_year, weekday, second_of_day; // months and days count from 0; Sunday is 0
} calendar;

static int days_in(int year, int month) {
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static calendar calendar_of(int64_t seconds) {
    int days = (int)(seconds / 86400);
    calendar date = {.year = 1970, .weekday = (days + 4) % 7, .second_of_day = (int)(seconds % 86400)};
    while (days >= 337 + days_in(date.year, 1))
        days -= 337 + days_in(date.year++, 1);
    date.day_of_year = days;
    while (days >= days_in(date.year, date.month))
        days -= days_in(date.year, date.month++);
    date.day = days;
    return date;
}

static void add_time_field(formatter *f, const calendar *date, char letter, bool padded) {
    static const char months[][10] = {"January", "February", "March",     "April",   "May",      "June",
                                      "July",    "August",   "September", "October", "November", "December"};
    static const char weekdays[][10] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
    int hour = date->second_of_day / 3600;
    int minute = date->second_of_day / 60 % 60;
    int second = date->second_of_day % 60;
    const struct {
        char letter;
        int width, number;
    } numbers[] = {{'Y', 4, date->year},    {'y', 2, date->year % 100},       {'m', 2, date->month + 1},
                   {'d', 2, date->day + 1}, {'e', 2, date->day + 1},          {'j', 3, date->day_of_year + 1},
                   {'H', 2, hour},          {'I', 2, ((hour + 11) % 12) + 1}, {'M', 2, minute},
                   {'S', 2, second},        {'w', 1, date->weekday}};
    char spelling[40] = "";
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].letter == letter)
            snprintf(spelling, sizeof spelling, letter == 'e' ? "%*d" : "%0*d", padded ? numbers[i].width : 0,
                     numbers[i].number);
    if (letter == 'B' || letter == 'b')
        snprintf(spelling, sizeof spelling, letter == 'B' ? "%s" : "%.3s", months[date->month]);
    else if (letter == 'A' || letter == 'a')
        snprintf(spelling, sizeof spelling, letter == 'A' ? "%s" : "%.3s", weekdays[date->weekday]);
    else if (letter == 'F')
        snprintf(spelling, sizeof spelling, "%d-%02d-%02d", date->year, date->month + 1, date->day + 1);
    else if (letter == 'T')
        snprintf(spelling, sizeof spelling, "%02d:%02d:%02d", hour, minute, second);
    else if (letter == 'p')
        snprintf(spelling, sizeof spelling, "%s", hour < 12 ? "AM" : "PM");
    else if (letter == '%')
        spelling[0] = '%';
    else if (!spelling[0] && letter != 'z' && letter != 'Z') // the time has no zone, so those two are empty
        jinja_fail(f->j, GNL_ERROR_UNSUPPORTED, "strftime_now does not support %%%c", letter ? letter : ' ');
    jinja_spend(f->j, 16);
    flagged_add(f->j, &f->out, span_of(spelling), string_flags(f->pattern)[f->at - 1]);
}

value format_time(jinja *j, value pattern, int64_t seconds) {
    if (seconds < 0 || seconds >= INT64_C(253402300800))
        return UNSUPPORTED(j, "the date is not in the years 1970 to 9999");
    calendar date = calendar_of(seconds);
    jinja_spend(j, (uint64_t)(date.year - 1970));
    formatter f = {.j = j, .pattern = pattern};
    while (copy_until(&f, '%', '%')) {
        f.at++;
        bool padded = !accept(&f, '-');
        add_time_field(&f, &date, peek(&f), padded);
        f.at += f.at < pattern.length;
    }
    return flagged_finish(j, &f.out);
}
