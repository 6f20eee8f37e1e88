#include "wgsl/values.h"

#include "base/numbers.h"

#include <ctype.h>

void wgsl_push(wgsl_values *values, wgsl_value value) {
    if (values->count == WGSL_MAX_VALUES)
        values->overflowed = true;
    else
        values->items[values->count++] = value;
}

void wgsl_set(wgsl_values *values, const char *name, int64_t number) {
    wgsl_push(values, (wgsl_value){.name = span_of(name), .number = number});
}

void wgsl_set_string(wgsl_values *values, const char *name, const char *string) {
    wgsl_push(values, (wgsl_value){.name = span_of(name), .string = string});
}

const wgsl_value *wgsl_find(const wgsl_values *values, span name) {
    for (size_t i = values->count; i-- > 0;)
        if (span_equal(values->items[i].name, name))
            return &values->items[i];
    return NULL;
}

static void skip(span *rest, size_t bytes) {
    rest->data += bytes;
    rest->length -= bytes;
}

static void skip_spaces(span *rest) {
    while (rest->length && *rest->data == ' ')
        skip(rest, 1);
}

span wgsl_take_name(span *rest) {
    skip_spaces(rest);
    span name = {rest->data, 0};
    while (name.length < rest->length && (isalnum((uint8_t)name.data[name.length]) || name.data[name.length] == '_'))
        name.length++;
    skip(rest, name.length);
    return name;
}

typedef struct parser {
    const wgsl_values *values;
    span rest;
    bool failed;
} parser;

static bool take(parser *p, const char *symbol) {
    skip_spaces(&p->rest);
    if (p->rest.length == 0 || *p->rest.data != *symbol)
        return false;
    size_t length = strlen(symbol);
    if (p->rest.length < length || memcmp(p->rest.data, symbol, length) != 0)
        return false;
    skip(&p->rest, length);
    return true;
}

typedef enum binary { OR, AND, EQ, NE, SHIFT, LE, GE, LT, GT, ADD, SUB, MUL, DIV, MOD, BINARY_COUNT } binary;

static const struct {
    const char *symbol;
    int precedence;
} binaries[BINARY_COUNT] = {
    [OR] = {"||", 1}, [AND] = {"&&", 2}, [EQ] = {"==", 3}, [NE] = {"!=", 3}, [SHIFT] = {"<<", 5},
    [LE] = {"<=", 4}, [GE] = {">=", 4},  [LT] = {"<", 4},  [GT] = {">", 4},  [ADD] = {"+", 6},
    [SUB] = {"-", 6}, [MUL] = {"*", 7},  [DIV] = {"/", 7}, [MOD] = {"%", 7},
};

static int64_t apply(parser *p, binary operation, int64_t a, int64_t b) {
    if ((operation == DIV || operation == MOD) && b == 0) {
        p->failed = true;
        return 0;
    }
    // clang-format off
    switch (operation) {
    case OR: return a || b;
    case AND: return a && b;
    case EQ: return a == b;
    case NE: return a != b;
    case SHIFT: return a << b;
    case LE: return a <= b;
    case GE: return a >= b;
    case LT: return a < b;
    case GT: return a > b;
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    default: return a % b;
    }
    // clang-format on
}

static int64_t parse(parser *p, int least_precedence);

static int64_t parse_call(parser *p, span name) {
    int64_t a = parse(p, 0);
    int64_t b = take(p, ",") ? parse(p, 0) : 0;
    p->failed |= !take(p, ")");
    if (name.length == 0)
        return a;
    if (span_is(name, "min"))
        return MIN(a, b);
    if (span_is(name, "max"))
        return MAX(a, b);
    if (span_is(name, "ceil_div"))
        return apply(p, DIV, a + b - 1, b);
    p->failed |= !span_is(name, "log2");
    int64_t bits = 0;
    while (a >> (bits + 1) > 0)
        bits++;
    return bits;
}

static int64_t parse_operand(parser *p) {
    if (take(p, "!"))
        return !parse_operand(p);
    span name = wgsl_take_name(&p->rest);
    if (take(p, "("))
        return parse_call(p, name);
    if (name.length && isdigit((uint8_t)name.data[0])) {
        int64_t number = 0;
        for (size_t i = 0; i < name.length; i++)
            number = number * 10 + (name.data[i] - '0');
        return number;
    }
    const wgsl_value *value = wgsl_find(p->values, name);
    p->failed |= !value || value->string;
    return value ? value->number : 0;
}

static int64_t parse(parser *p, int least_precedence) {
    int64_t left = parse_operand(p);
    for (;;) {
        span before = p->rest;
        binary operation = OR;
        while (operation < BINARY_COUNT && !take(p, binaries[operation].symbol))
            operation++;
        if (operation == BINARY_COUNT || binaries[operation].precedence < least_precedence) {
            p->rest = before;
            return left;
        }
        left = apply(p, operation, left, parse(p, binaries[operation].precedence + 1));
    }
}

bool wgsl_evaluate(const wgsl_values *values, span expression, int64_t *result) {
    parser p = {.values = values, .rest = expression};
    *result = parse(&p, 0);
    skip_spaces(&p.rest);
    return !p.failed && p.rest.length == 0;
}
