// Python's string operations on valid UTF-8. Each keeps the provenance flag of every byte.
#pragma once

#include "jinja/value.h"

#define NOT_FOUND SIZE_MAX

static inline span string_span(value s) {
    return (span){s.length ? (const char *)s.store->data + s.offset : "", s.length};
}

static inline const char *string_flags(value s) {
    return s.length ? string_span(s).data + s.store->capacity : "";
}

// For "%.*s".
#define STRING_ARGUMENTS(s) (int)(s).length, string_span(s).data

static inline bool string_is(value s, const char *word) {
    return span_is(string_span(s), word);
}

static inline value string_plain(value s) {
    s.markup = false;
    return s;
}

bool utf8_is_valid(span bytes);
// The character at `*at`, which moves past it; or before `*at`, which moves to its start.
int32_t utf8_next(span bytes, size_t *at);
int32_t utf8_previous(span bytes, size_t *at);
bool unicode_is_space(int32_t code);
// Whether a list of words, each followed by a space, has this one.
bool words_include(const char *words, span word);

static inline int32_t string_next(value s, size_t *at) {
    return utf8_next(string_span(s), at);
}

bool string_fits(jinja *j, uint64_t bytes);
value string_create(jinja *j, span bytes, bool untrusted);
// The value itself if it is a string; otherwise fails and gives an empty one.
value string_required(jinja *j, value v);
size_t string_characters(jinja *j, value s);
// The byte offset of a character. A negative index counts from the end; either is clamped.
size_t string_offset(jinja *j, value s, int64_t index);
size_t string_find(jinja *j, value s, value needle, size_t from);
size_t string_find_last(jinja *j, value s, value needle);

enum { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 };
// Strips white space when `characters` is not given.
value string_strip(jinja *j, value s, value characters, int sides);
// A negative limit is none.
value string_split(jinja *j, value s, value separator, int64_t limit, bool from_right);
value string_lines(jinja *j, value s, bool keep_ends);
value string_replace(jinja *j, value s, value old, value replacement, int64_t limit);
value string_join(jinja *j, value separator, value items);
value string_escape_html(jinja *j, value s);

// CASE_TITLE is str.title; CASE_WORDS is the title filter, which finds words differently.
typedef enum letter_case { CASE_LOWER, CASE_UPPER, CASE_CAPITAL, CASE_TITLE, CASE_WORDS } letter_case;
value string_change_case(jinja *j, value s, letter_case wanted);
bool string_has_case(jinja *j, value s, letter_case wanted);

// Building a string, within the limits on size and memory.
void flagged_add(jinja *j, flagged_text *out, span bytes, bool untrusted);
void flagged_add_string(jinja *j, flagged_text *out, value s);
void flagged_add_character(jinja *j, flagged_text *out, int32_t code, bool untrusted);
void flagged_repeat(jinja *j, flagged_text *out, char byte, int64_t count);
// Frees `out`.
value flagged_finish(jinja *j, flagged_text *out);
