// Values as text, and text as numbers, the way Python does it.
#pragma once

#include "jinja/strings.h"

// str()
value value_to_string(jinja *j, value v);
// repr()
value value_to_repr(jinja *j, value v);

// The arguments of json.dumps; any may be MISSING.
typedef struct json_style {
    value ensure_ascii, indent, separators, sort_keys;
} json_style;

value value_to_json(jinja *j, value v, const json_style *style);

// `pattern % arguments`
value format_percent(jinja *j, value pattern, value arguments);
// str.format
value format_braces(jinja *j, value pattern, value arguments, value keywords);
// strftime in the C locale.
value format_time(jinja *j, value pattern, int64_t seconds);

// The shortest spelling that reads back as the same float. None of these depend on the locale.
void number_add_float(jinja *j, flagged_text *out, value number);
// The spelling with exactly this many decimals.
value number_fixed(jinja *j, value number, int64_t decimals);
// Both give MISSING when the text is not a number. Base 0 reads the base from a prefix.
value number_parse_int(jinja *j, span spelling, int64_t base);
value number_parse_float(jinja *j, span spelling);
// Truncates.
value number_to_int(jinja *j, double real);
value number_overflow(jinja *j);
