// str(), repr() and json.dumps(), which differ only in spellings and separators.
#include "jinja/print.h"

#include "jinja/builtins.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

typedef struct printer {
    jinja *j;
    flagged_text out;
    bool json, ascii, sorted;
    value indent;                        // MISSING keeps all on one line
    value item_separator, key_separator; // MISSING is the usual one
    uint32_t level;
} printer;

static void print_value(printer *p, value v);

static void put(printer *p, const char *spelling, bool untrusted) {
    flagged_add(p->j, &p->out, span_of(spelling), untrusted);
}

static bool needs_escape(const printer *p, int32_t code, char quote) {
    if (code < ' ' || code == quote || code == '\\')
        return true;
    if (code < 0x7f || p->json)
        return code >= 0x7f && p->ascii;
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_CN || category >= UTF8PROC_CATEGORY_ZS; // separators, controls, private use
}

static void print_escape(printer *p, uint32_t code, bool untrusted) {
    const char *named = p->json ? "\\\"\n\r\t\b\f" : "\\'\n\r\t";
    const char *letters = p->json ? "\\\"nrtbf" : "\\'nrt";
    const char *found = code && code < 0x80 ? strchr(named, (int)code) : NULL;
    char escape[24];
    if (found)
        snprintf(escape, sizeof escape, "\\%c", letters[found - named]);
    else if (code > 0xffff && p->json)
        snprintf(escape, sizeof escape, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    else if (code > 0xffff)
        snprintf(escape, sizeof escape, "\\U%08x", code);
    else
        snprintf(escape, sizeof escape, code > 0xff || p->json ? "\\u%04x" : "\\x%02x", code);
    jinja_spend(p->j, 8);
    put(p, escape, untrusted);
}

static void print_string(printer *p, value s) {
    span bytes = string_span(s);
    bool doubled = p->json || (memchr(bytes.data, '\'', bytes.length) && !memchr(bytes.data, '"', bytes.length));
    const char *quote = doubled ? "\"" : "'";
    bool wrapped = s.markup && !p->json;
    put(p, wrapped ? "Markup(" : "", false);
    put(p, quote, s.length && string_flags(s)[0]);
    size_t copied = 0;
    jinja_spend(p->j, s.length / 2);
    for (size_t at = 0; at < s.length && !p->j->failed;) {
        size_t here = at;
        int32_t code = utf8_next(bytes, &at);
        if (needs_escape(p, code, *quote)) {
            flagged_add_string(p->j, &p->out, value_part(s, copied, here));
            print_escape(p, (uint32_t)code, string_flags(s)[here]);
            copied = at;
        }
    }
    flagged_add_string(p->j, &p->out, value_part(s, copied, s.length));
    put(p, quote, s.length && string_flags(s)[s.length - 1]);
    put(p, wrapped ? ")" : "", false);
}

static void print_scalar(printer *p, value v) {
    static const char constants[2][3][6] = {{"False", "True", "None"}, {"false", "true", "null"}};
    char digits[24];
    if (v.kind == VALUE_INT) {
        snprintf(digits, sizeof digits, "%lld", (long long)v.integer);
        jinja_spend(p->j, 8);
        put(p, digits, v.untrusted);
    } else if (v.kind != VALUE_FLOAT) {
        put(p, constants[p->json][v.kind == VALUE_NONE ? 2 : v.integer], v.untrusted);
    } else if (p->json && isnan(v.real)) {
        put(p, "NaN", v.untrusted);
    } else if (p->json && isinf(v.real)) {
        put(p, v.real < 0 ? "-Infinity" : "Infinity", v.untrusted);
    } else {
        number_add_float(p->j, &p->out, v);
    }
}

static bool is_scalar(value v) {
    return v.kind == VALUE_NONE || value_is_number(v);
}

static void print_separator(printer *p, value separator, const char *usual, bool untrusted) {
    if (separator.kind == VALUE_STRING)
        flagged_add_string(p->j, &p->out, separator);
    else
        put(p, usual, untrusted);
}

static void break_line(printer *p, bool untrusted) {
    if (p->indent.kind != VALUE_STRING)
        return;
    put(p, "\n", untrusted);
    for (uint32_t i = 0; i < p->level; i++)
        flagged_add_string(p->j, &p->out, p->indent);
}

static void print_entry(printer *p, value pair, bool untrusted) {
    value key = list_at(pair, 0);
    const char *quote = p->json && is_scalar(key) ? "\"" : "";
    if (p->json && !is_scalar(key))
        string_required(p->j, key);
    put(p, quote, untrusted);
    print_value(p, key);
    put(p, quote, untrusted);
    print_separator(p, p->key_separator, ": ", untrusted);
    print_value(p, list_at(pair, 1));
}

static void print_container(printer *p, value v) {
    bool keyed = v.kind == VALUE_DICT;
    bool tuple = v.kind == VALUE_TUPLE && !p->json;
    value items = keyed ? dict_pairs(p->j, v) : v;
    if (keyed && p->sorted)
        items = list_sorted(p->j, items, value_items(p->j, v), false);
    const char *brackets = tuple ? "()" : "[]";
    brackets = keyed ? "{}" : brackets;
    flagged_add(p->j, &p->out, (span){brackets, 1}, v.untrusted);
    p->level++;
    for (uint32_t i = 0; i < items.length && !p->j->failed; i++) {
        if (i)
            print_separator(p, p->item_separator, p->indent.kind == VALUE_STRING ? "," : ", ", v.untrusted);
        break_line(p, v.untrusted);
        if (keyed)
            print_entry(p, list_at(items, i), v.untrusted);
        else
            print_value(p, list_at(items, i));
    }
    p->level--;
    if (items.length)
        break_line(p, v.untrusted);
    put(p, tuple && items.length == 1 ? ",)" : brackets + 1, v.untrusted);
}

static void print_value(printer *p, value v) {
    if (!jinja_enter(p->j))
        return;
    if (v.kind == VALUE_STRING)
        print_string(p, v);
    else if (is_scalar(v))
        print_scalar(p, v);
    else if (value_is_array(v) || v.kind == VALUE_DICT)
        print_container(p, v);
    else if (p->json)
        value_reject(p->j, v, "make JSON from");
    else if (v.kind == VALUE_UNDEFINED)
        put(p, "Undefined", false);
    else
        jinja_fail(p->j, GNL_ERROR_UNSUPPORTED, "printing a value of type %s is not supported", value_type_name(v));
    jinja_leave(p->j);
}

value value_to_repr(jinja *j, value v) {
    printer p = {.j = j};
    print_value(&p, v);
    return flagged_finish(j, &p.out);
}

value value_to_string(jinja *j, value v) {
    if (v.kind == VALUE_STRING)
        return v;
    return v.kind <= VALUE_UNDEFINED ? EMPTY_STRING : value_to_repr(j, v);
}

value value_to_json(jinja *j, value v, const json_style *style) {
    printer p = {.j = j, .json = true, .ascii = value_truth(style->ensure_ascii)};
    p.sorted = value_truth(style->sort_keys);
    if (value_given(style->indent))
        p.indent = string_indentation(j, style->indent);
    if (value_given(style->separators)) {
        value pair = value_items(j, style->separators);
        if (pair.length != 2)
            return RAISE(j, "tojson needs two separators");
        p.item_separator = string_required(j, list_at(pair, 0));
        p.key_separator = string_required(j, list_at(pair, 1));
    }
    print_value(&p, v);
    return flagged_finish(j, &p.out);
}
