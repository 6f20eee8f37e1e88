#include "tokenizer/pattern.h"

#include "base/numbers.h"

enum { MAX_PATTERN_BYTES = 16384, MAX_SEARCH_KIB = 256 * 1024, SEARCH_STEPS_PER_BYTE = 32, LEAST_SEARCH_STEPS = 10000 };

static void translate_escape(char letter, text *out) {
    // PCRE2's own \s also takes U+180E, which stopped being white space in Unicode 6.3.
    if (letter == 's' || letter == 'S')
        text_printf(out, "\\%c{White_Space}", letter == 's' ? 'p' : 'P');
    else
        text_append(out, (char[]){'\\', letter}, 2);
}

// False for what the two dialects read differently and has no simple translation.
static bool translate(span source, text *out) {
    // Tried from every space of a long run, this one would take quadratic time.
    if (span_is(source, "\\s+$"))
        text_add(out, "(?<!\\p{White_Space})");
    size_t depth = 0; // of character classes, which Oniguruma nests
    for (size_t at = 0; at < source.length; at++) {
        char here = source.data[at];
        char next = *(at + 1 < source.length ? &source.data[at + 1] : "");
        if (here == '\\') {
            if (strchr("hHQ", next))
                return false;
            translate_escape(source.data[++at], out);
            continue;
        }
        if (depth && ((here == '&' && next == '&') || (here == '[' && (next == '^' || next == ':'))))
            return false;
        bool nested = (here == '[' && depth) || (here == ']' && depth > 1);
        depth += here == '[';
        depth -= here == ']' && depth;
        if (!nested)
            text_append(out, &here, 1);
    }
    return true;
}

static pcre2_code *compile(span source, uint32_t options, char *reason, size_t reason_size) {
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_code *pattern = NULL;
    if (context && pcre2_set_newline(context, PCRE2_NEWLINE_LF) == 0)
        pattern = pcre2_compile((PCRE2_SPTR)source.data, source.length, options | PCRE2_UTF, &code, &offset, context);
    pcre2_compile_context_free(context);
    pcre2_get_error_message(context ? code : PCRE2_ERROR_NOMEMORY, (PCRE2_UCHAR *)reason, reason_size);
    return pattern;
}

pcre2_code *pattern_compile(span source, bool literal, gnl_error *error) {
    char reason[128] = "it is too long, or uses syntax particular to Oniguruma";
    text translated = {0};
    pcre2_code *pattern = NULL;
    if (literal)
        pattern = compile(source, PCRE2_LITERAL, reason, sizeof reason);
    else if (source.length <= MAX_PATTERN_BYTES && translate(source, &translated) && !translated.failed)
        pattern = compile((span){text_string(&translated), translated.length},
                          PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, reason, sizeof reason);
    if (translated.failed)
        (void)FAIL_MEMORY(error);
    else if (!pattern)
        error_set(error, GNL_ERROR_UNSUPPORTED,
                  "the pre-tokenizer pattern '%.*s' is unsupported (%s); use another model",
                  (int)MIN(source.length, 300), source.data, reason);
    text_free(&translated);
    return pattern;
}

bool pattern_find(const pcre2_code *pattern, span subject, size_t from, pattern_search *search, gnl_error *error) {
    if (!search->data) {
        search->data = pcre2_match_data_create(1, NULL);
        search->limits = pcre2_match_context_create(NULL);
    }
    if (!search->data || !search->limits)
        return FAIL_MEMORY(error);
    // Real patterns back out of a run a few times at most, so the limit grows with the text.
    uint64_t steps = LEAST_SEARCH_STEPS + ((uint64_t)SEARCH_STEPS_PER_BYTE * (subject.length - from));
    pcre2_set_match_limit(search->limits, (uint32_t)MIN(steps, UINT32_MAX));
    pcre2_set_heap_limit(search->limits, MAX_SEARCH_KIB);
    int result = pcre2_match(pattern, (PCRE2_SPTR)subject.data, subject.length, from, PCRE2_NO_UTF_CHECK, search->data,
                             search->limits);
    search->found = result >= 0;
    if (result == PCRE2_ERROR_NOMEMORY)
        return FAIL_MEMORY(error);
    if (!search->found)
        return result == PCRE2_ERROR_NOMATCH ||
               FAIL(error, GNL_ERROR_LIMIT,
                    "the model's pre-tokenizer pattern backtracks too much on this text; shorten its longest words, or "
                    "use another model");
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search->data);
    search->start = MAX(bounds[0], from);
    search->end = MAX(bounds[1], search->start);
    return true;
}

void pattern_search_free(pattern_search *search) {
    pcre2_match_data_free(search->data);
    pcre2_match_context_free(search->limits);
}
