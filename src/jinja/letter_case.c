// Python's case changes, in which one letter may become several.
#include "jinja/strings.h"

#include <utf8proc.h>

enum { DOTTED_CAPITAL_I = 0x130, COMBINING_DOT = 0x307, CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };

static bool is_cased(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LT;
}

static bool is_case_ignorable(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK || code == '\'' || code == '.' ||
           code == ':' || code == 0xb7 || code == 0x2018 || code == 0x2019;
}

static bool cased_neighbour(span bytes, size_t at, bool after) {
    while (after ? at < bytes.length : at > 0) {
        int32_t code = after ? utf8_next(bytes, &at) : utf8_previous(bytes, &at);
        if (!is_case_ignorable(code))
            return is_cased(code);
    }
    return false;
}

static void add_lower(jinja *j, flagged_text *out, value s, size_t start) {
    size_t end = start;
    int32_t code = string_next(s, &end);
    bool final = code == CAPITAL_SIGMA && cased_neighbour(string_span(s), start, false) &&
                 !cased_neighbour(string_span(s), end, true);
    flagged_add_character(j, out, final ? FINAL_SIGMA : utf8proc_tolower(code), string_flags(s)[start]);
    if (code == DOTTED_CAPITAL_I)
        flagged_add_character(j, out, COMBINING_DOT, string_flags(s)[start]);
}

static void add_upper(jinja *j, flagged_text *out, int32_t code, bool title, bool untrusted) {
    // The letters whose capital is several letters (ß, ligatures) are those that case folding spreads out.
    int32_t parts[4];
    utf8proc_ssize_t count = utf8proc_decompose_char(code, parts, 4, UTF8PROC_CASEFOLD, NULL);
    if (count < 2 || count > 4 || utf8proc_category(code) == UTF8PROC_CATEGORY_LU) {
        parts[0] = code;
        count = 1;
    }
    flagged_add_character(j, out, title ? utf8proc_totitle(parts[0]) : utf8proc_toupper(parts[0]), untrusted);
    for (int i = 1; i < count; i++)
        flagged_add_character(j, out, title ? parts[i] : utf8proc_toupper(parts[i]), untrusted);
}

static bool starts_word_after(int32_t code, letter_case wanted) {
    if (wanted == CASE_WORDS)
        return unicode_is_space(code) || (code > 0 && code < 0x80 && strchr("-({[<", code));
    return wanted == CASE_UPPER || (wanted == CASE_TITLE && !is_cased(code));
}

value string_change_case(jinja *j, value s, letter_case wanted) {
    flagged_text out = {0};
    bool capital = wanted != CASE_LOWER;
    for (size_t at = 0; at < s.length && !j->failed;) {
        size_t start = at;
        int32_t code = string_next(s, &at);
        if (capital)
            add_upper(j, &out, code, wanted == CASE_CAPITAL || wanted == CASE_TITLE, string_flags(s)[start]);
        else
            add_lower(j, &out, s, start);
        capital = starts_word_after(code, wanted);
    }
    value changed = flagged_finish(j, &out);
    changed.markup = s.markup && wanted != CASE_WORDS;
    return changed;
}

bool string_has_case(jinja *j, value s, letter_case wanted) {
    bool found = false;
    for (size_t at = 0; at < s.length && jinja_spend(j, 1);) {
        int32_t code = string_next(s, &at);
        if (utf8proc_category(code) == (wanted == CASE_LOWER ? UTF8PROC_CATEGORY_LL : UTF8PROC_CATEGORY_LU))
            found = true;
        else if (is_cased(code))
            return false;
    }
    return found;
}
