#include "wgsl/template.h"

#include "base/numbers.h"
#include "wgsl/files.h"

typedef struct expander {
    const char *name, *source;
    const char *next; // the line to read
    span line;        // the line last read, without its indent
    size_t indent;
    text *out;
    wgsl_values *values;
    gnl_error *error;
} expander;

// What ended a run of lines.
typedef enum ending { END_FAILED, END_OF_FILE, END_ELIF, END_ELSE, END_END } ending;

static bool complain(const expander *e, const char *problem) {
    int line = 1;
    for (const char *c = e->source; c < e->line.data; c++)
        line += *c == '\n';
    return FAIL(e->error, GNL_ERROR_ARGUMENT, "shader template %s, line %d: %s in `%.*s`", e->name, line, problem,
                (int)e->line.length, e->line.data);
}

static bool read_line(expander *e) {
    if (!*e->next)
        return false;
    e->indent = strspn(e->next, " ");
    e->line.data = e->next + e->indent;
    e->line.length = strcspn(e->line.data, "\r\n");
    e->next = e->line.data + e->line.length;
    e->next += strspn(e->next, "\r\n");
    return true;
}

static bool evaluate(const expander *e, span expression, int64_t *result) {
    return wgsl_evaluate(e->values, expression, result) || complain(e, "bad expression or unknown name");
}

static bool substitute(const expander *e, span rest, text *out);

// Up to the next comma or closing parenthesis that is outside any pair.
static span take_argument(span *rest) {
    span argument = {rest->data, 0};
    for (int depth = 0; argument.length < rest->length; argument.length++) {
        char c = argument.data[argument.length];
        if (depth == 0 && (c == ',' || c == ')'))
            break;
        depth += (c == '(') - (c == ')');
    }
    *rest = (span){rest->data + argument.length, rest->length - argument.length};
    return argument;
}

// `rest` starts at the arguments' parenthesis, and moves past the closing one.
static bool expand_macro(const expander *e, span body, span *rest, text *out) {
    static const char *const names[] = {"A", "B", "C", "D"};
    text arguments[COUNT_OF(names)] = {0};
    size_t count = 0, scope = e->values->count;
    bool fine = true;
    while (fine && count < COUNT_OF(names) && rest->length && *rest->data == (count ? ',' : '(')) {
        size_t skipped = 1 + (rest->length > 1 && rest->data[1] == ' ');
        *rest = (span){rest->data + skipped, rest->length - skipped};
        fine = substitute(e, take_argument(rest), &arguments[count++]);
    }
    if (fine && count && rest->length && *rest->data == ')')
        *rest = (span){rest->data + 1, rest->length - 1};
    else
        fine = fine && complain(e, "a macro takes up to four arguments in parentheses");
    for (size_t i = 0; i < count; i++)
        wgsl_set_string(e->values, names[i], text_string(&arguments[i]));
    fine = fine && substitute(e, body, out);
    e->values->count = scope;
    for (size_t i = 0; i < count; i++) {
        out->failed |= arguments[i].failed;
        text_free(&arguments[i]);
    }
    return fine;
}

// Shaders are full of numbers, for which printf is slow.
static void add_number(text *out, int64_t number) {
    char digits[20], *first = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--first = '-';
    text_append(out, first, (size_t)(digits + sizeof digits - first));
}

static bool substitute(const expander *e, span rest, text *out) {
    for (const char *dollar; (dollar = memchr(rest.data, '$', rest.length));) {
        const char *end = rest.data + rest.length;
        text_append(out, rest.data, (size_t)(dollar - rest.data));
        rest = (span){dollar + 1, (size_t)(end - dollar - 1)};
        span expression;
        if (rest.length && *rest.data == '{') {
            const char *close = memchr(rest.data, '}', rest.length);
            if (!close)
                return complain(e, "no closing brace");
            expression = (span){rest.data + 1, (size_t)(close - rest.data - 1)};
            rest = (span){close + 1, (size_t)(end - close - 1)};
        } else {
            expression = wgsl_take_name(&rest);
        }
        const wgsl_value *value = wgsl_find(e->values, expression);
        int64_t number = 0;
        if (value && value->macro.data) {
            if (!expand_macro(e, value->macro, &rest, out))
                return false;
        } else if (value && value->string) {
            text_add(out, value->string);
        } else if (value || evaluate(e, expression, &number)) {
            add_number(out, value ? value->number : number);
        } else {
            return false;
        }
    }
    text_append(out, rest.data, rest.length);
    return true;
}

static ending expand_lines(expander *e, bool active, span *condition);

static ending expand_scope(expander *e, bool active, span *condition) {
    size_t count = e->values->count;
    ending end = expand_lines(e, active, condition);
    e->values->count = count;
    return end;
}

static bool expect_end(const expander *e, ending end) {
    return end == END_END || (end != END_FAILED && complain(e, "#end is missing"));
}

static bool expand_if(expander *e, bool active, span condition) {
    ending end = END_ELIF;
    while (end == END_ELIF || end == END_ELSE) {
        int64_t holds = active;
        if (active && end == END_ELIF && !evaluate(e, condition, &holds))
            return false;
        end = expand_scope(e, holds != 0, &condition);
        active = active && !holds;
    }
    return expect_end(e, end);
}

static bool expand_for(expander *e, bool active, span rest) {
    span name = wgsl_take_name(&rest);
    int64_t count = 0;
    if (!span_is(wgsl_take_name(&rest), "in"))
        return complain(e, "expected `#for name in count`");
    if (active && !evaluate(e, rest, &count))
        return false;
    const char *body = e->next;
    size_t outer = e->values->count;
    for (int64_t i = 0; i < count || i == 0; i++) {
        e->next = body;
        wgsl_push(e->values, (wgsl_value){.name = name, .number = i});
        ending end = expand_lines(e, i < count, &rest);
        e->values->count = outer;
        if (!expect_end(e, end))
            return false;
    }
    return true;
}

static bool expand_let(expander *e, span rest) {
    wgsl_value value = {.name = wgsl_take_name(&rest)};
    if (rest.length < 2 || memcmp(rest.data, " =", 2) != 0)
        return complain(e, "expected `#let name = expression`");
    if (!evaluate(e, (span){rest.data + 2, rest.length - 2}, &value.number))
        return false;
    wgsl_push(e->values, value);
    return true;
}

static bool expand_define(expander *e, span rest) {
    wgsl_value value = {.name = wgsl_take_name(&rest)};
    if (value.name.length == 0 || rest.length < 2)
        return complain(e, "expected `#define name body`");
    value.macro = (span){rest.data + 1, rest.length - 1};
    wgsl_push(e->values, value);
    return true;
}

static bool expand_include(expander *e, span rest) {
    text path = {0};
    bool done = substitute(e, rest, &path) &&
                wgsl_expand(e->out, text_string(&path) + strspn(text_string(&path), " "), e->values, e->error);
    text_free(&path);
    return done;
}

static bool expand_code(expander *e) {
    if (e->line.length == 0 || strncmp(e->line.data, "//", 2) == 0)
        return true;
    bool done = substitute(e, (span){e->line.data - e->indent, e->line.length + e->indent}, e->out);
    text_add(e->out, "\n");
    return done;
}

// Lines that are not `active` are only scanned for their nesting.
static ending expand_lines(expander *e, bool active, span *condition) {
    bool fine = true;
    while (fine && read_line(e)) {
        if (*e->line.data != '#') {
            fine = !active || expand_code(e);
            continue;
        }
        span rest = {e->line.data + 1, e->line.length - 1};
        span directive = wgsl_take_name(&rest);
        *condition = rest;
        if (span_is(directive, "end"))
            return END_END;
        if (span_is(directive, "else"))
            return END_ELSE;
        if (span_is(directive, "elif"))
            return END_ELIF;
        if (span_is(directive, "if"))
            fine = expand_if(e, active, rest);
        else if (span_is(directive, "for"))
            fine = expand_for(e, active, rest);
        else if (span_is(directive, "let"))
            fine = !active || expand_let(e, rest);
        else if (span_is(directive, "define"))
            fine = !active || expand_define(e, rest);
        else if (span_is(directive, "include"))
            fine = !active || expand_include(e, rest);
        else
            fine = complain(e, "unknown directive");
    }
    return fine ? END_OF_FILE : END_FAILED;
}

bool wgsl_expand_source(text *out, const char *name, const char *source, wgsl_values *values, gnl_error *error) {
    expander e = {.name = name, .source = source, .next = source, .out = out, .values = values, .error = error};
    span unused;
    ending end = expand_lines(&e, true, &unused);
    if (end != END_OF_FILE)
        return end != END_FAILED && complain(&e, "no #if or #for is open");
    if (values->overflowed)
        return FAIL(error, GNL_ERROR_LIMIT, "shader template %s has more than %d values", name, WGSL_MAX_VALUES);
    return !out->failed || FAIL_MEMORY(error);
}

bool wgsl_expand(text *out, const char *name, wgsl_values *values, gnl_error *error) {
    for (const wgsl_file *file = wgsl_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return wgsl_expand_source(out, file->name, file->source, values, error);
    return FAIL(error, GNL_ERROR_ARGUMENT, "there is no shader template %s", name);
}
