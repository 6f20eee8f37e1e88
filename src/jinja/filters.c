// Filters of strings, numbers and single values.
#include "jinja/builtins.h"

#include "jinja/operators.h"

#include <math.h>
#include <utf8proc.h>

static value filter_default(jinja *j, const call *c) {
    (void)j;
    bool lacking = c->self.kind == VALUE_UNDEFINED || (value_truth(c->arguments[1]) && !value_truth(c->self));
    return lacking ? value_or(c->arguments[0], EMPTY_STRING) : c->self;
}

static value filter_string(jinja *j, const call *c) {
    value s = value_to_string(j, c->self);
    s.markup = s.markup || c->variant;
    return s;
}

static value filter_escape(jinja *j, const call *c) {
    return string_escape_html(j, value_to_string(j, c->self));
}

static value filter_trim(jinja *j, const call *c) {
    return string_strip(j, value_to_string(j, c->self), c->arguments[0], SIDE_BOTH);
}

static value filter_case(jinja *j, const call *c) {
    return string_change_case(j, value_to_string(j, c->self), (letter_case)c->variant);
}

static value filter_replace(jinja *j, const call *c) {
    int64_t limit = value_given(c->arguments[2]) ? value_to_int(j, c->arguments[2]) : -1;
    return string_replace(j, value_to_string(j, c->self), value_to_string(j, c->arguments[0]),
                          value_to_string(j, c->arguments[1]), limit);
}

value string_indentation(jinja *j, value width) {
    if (width.kind == VALUE_STRING)
        return width;
    flagged_text spaces = {0};
    flagged_repeat(j, &spaces, ' ', value_to_int(j, width));
    return flagged_finish(j, &spaces);
}

static value filter_indent(jinja *j, const call *c) {
    value indentation = string_indentation(j, value_or(c->arguments[0], value_int(4)));
    value ended = value_concat(j, string_required(j, c->self), string_create(j, span_of("\n"), false));
    value lines = string_lines(j, ended, false);
    flagged_text out = {0};
    for (uint32_t i = 0; i < lines.length && !j->failed; i++) {
        value line = list_at(lines, i);
        if (i) // with the provenance of the line break that it replaces
            flagged_add(j, &out, span_of("\n"), string_flags(ended)[line.offset - ended.offset - 1]);
        if (i ? line.length || value_truth(c->arguments[2]) : value_truth(c->arguments[1]))
            flagged_add_string(j, &out, indentation);
        flagged_add_string(j, &out, line);
    }
    value indented = flagged_finish(j, &out);
    indented.markup = c->self.markup;
    return indented;
}

static value filter_format(jinja *j, const call *c) {
    if (c->rest.length && dict_count(c->keywords))
        return RAISE(j, "format takes named or unnamed arguments, not both");
    return value_operate(j, OPERATOR_MODULO, value_to_string(j, c->self),
                         dict_count(c->keywords) ? c->keywords : value_as(VALUE_TUPLE, c->rest));
}

static value filter_json(jinja *j, const call *c) {
    return value_to_json(j, c->self, &(json_style){c->arguments[0], c->arguments[1], c->arguments[2], c->arguments[3]});
}

// The number that a value is or spells, or MISSING. Base -1 reads only floats.
static value number_in(jinja *j, value v, int64_t base) {
    if (v.kind == VALUE_UNDEFINED)
        return value_reject(j, v, "make a number from");
    if (v.kind != VALUE_STRING)
        return value_is_number(v) ? v : MISSING;
    v = string_strip(j, v, NONE, SIDE_BOTH);
    for (size_t at = 0; at < v.length && jinja_spend(j, 1);) {
        int32_t code = string_next(v, &at);
        if (code > '9' && utf8proc_category(code) == UTF8PROC_CATEGORY_ND)
            return UNSUPPORTED(j, "reading numbers in digits other than 0 to 9 is not supported");
    }
    value number = number_parse_int(j, string_span(v), base);
    if (number.kind == VALUE_MISSING)
        number = number_parse_float(j, string_span(v));
    return value_flagged(number, memchr(string_flags(v), true, v.length) != NULL);
}

static value filter_int(jinja *j, const call *c) {
    value number = number_in(j, c->self, value_to_int(j, value_or(c->arguments[1], value_int(10))));
    if (!value_is_number(number) || !isfinite(value_real(number)))
        return value_or(c->arguments[0], value_int(0));
    value whole = number.kind == VALUE_FLOAT ? number_to_int(j, number.real) : value_int(number.integer);
    return value_flagged(whole, number.untrusted);
}

static value filter_float(jinja *j, const call *c) {
    value number = number_in(j, c->self, -1);
    if (!value_is_number(number))
        return value_or(c->arguments[0], value_float(0));
    return value_flagged(value_float(value_real(number)), number.untrusted);
}

static value filter_abs(jinja *j, const call *c) {
    if (!value_is_number(c->self))
        return value_reject(j, c->self, "take the absolute value of");
    return value_operate(j, OPERATOR_MULTIPLY, c->self, value_int(signbit(value_real(c->self)) ? -1 : 1));
}

static value filter_round(jinja *j, const call *c) {
    if (!value_is_number(c->self))
        return value_reject(j, c->self, "round");
    int64_t decimals = value_to_int(j, value_or(c->arguments[0], value_int(0)));
    value method = string_required(j, value_or(c->arguments[1], EMPTY_STRING));
    value rounded = number_parse_float(j, string_span(number_fixed(j, c->self, decimals)));
    if (words_include("ceil floor ", string_span(method))) {
        double scale = pow(10, (double)decimals);
        double scaled = value_real(c->self) * scale;
        rounded = value_float(((string_is(method, "ceil") ? ceil(scaled) : floor(scaled)) + 0.0) / scale); // no -0.0
    } else if (c->arguments[1].kind != VALUE_MISSING && !string_is(method, "common")) {
        return RAISE(j, "round's method must be common, ceil or floor");
    } else if (value_is_int(c->self)) {
        rounded = value_int(c->self.integer);
    }
    return value_flagged(rounded, c->self.untrusted);
}

const builtin *filter_named(span name) {
    static const builtin filters[] = {
        {"default d ", "default_value boolean ", filter_default, 0, 0},
        {"string ", "", filter_string, 0, false},
        {"safe ", "", filter_string, 0, true},
        {"escape e ", "", filter_escape, 0, 0},
        {"trim ", "chars ", filter_trim, 0, 0},
        {"lower ", "", filter_case, 0, CASE_LOWER},
        {"upper ", "", filter_case, 0, CASE_UPPER},
        {"capitalize ", "", filter_case, 0, CASE_CAPITAL},
        {"title ", "", filter_case, 0, CASE_WORDS},
        {"replace ", "old new count ", filter_replace, 2, 0},
        {"indent ", "width first blank ", filter_indent, 0, 0},
        {"format ", NULL, filter_format, 0, 0},
        {"tojson ", "ensure_ascii indent separators sort_keys ", filter_json, 0, 0},
        {"int ", "default base ", filter_int, 0, 0},
        {"float ", "default ", filter_float, 0, 0},
        {"abs ", "", filter_abs, 0, 0},
        {"round ", "precision method ", filter_round, 0, 0},
        {0},
    };
    const builtin *found = builtin_named(filters, name);
    return found ? found : sequence_filter_named(name);
}
