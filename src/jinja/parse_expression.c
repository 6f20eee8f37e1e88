// Expressions, with jinja2's precedence.
#include "jinja/parser.h"

#include "jinja/builtins.h"
#include "jinja/operators.h"

enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_SUM,
    LEVEL_CONCAT,
    LEVEL_PRODUCT,
    LEVEL_POWER,
    LEVEL_UNARY
};

// In the order of operator_kind.
static const struct {
    char spelling[4];
    uint8_t level;
} operators[] = {
    {"+", LEVEL_SUM},      {"-", LEVEL_SUM},      {"*", LEVEL_PRODUCT},  {"/", LEVEL_PRODUCT},
    {"//", LEVEL_PRODUCT}, {"%", LEVEL_PRODUCT},  {"**", LEVEL_POWER},   {"~", LEVEL_CONCAT},
    {"==", LEVEL_COMPARE}, {"!=", LEVEL_COMPARE}, {"<", LEVEL_COMPARE},  {"<=", LEVEL_COMPARE},
    {">", LEVEL_COMPARE},  {">=", LEVEL_COMPARE}, {"in", LEVEL_COMPARE}, {"not", LEVEL_COMPARE},
};

static node *literal(parser *p, value content) {
    node *made = parser_node(p, NODE_LITERAL, NULL);
    made->content = content;
    return made;
}

// Steps over the comma before another item. At `closer`, which may follow a comma, steps over that and gives false.
static bool another_item(parser *p, bool first, const char *closer) {
    if (!first && !parser_accept(p, ",")) {
        parser_expect(p, closer);
        return false;
    }
    return !parser_accept(p, closer) && !p->j->failed;
}

static node *parse_collection(parser *p, node_kind kind, const char *closer) {
    node *made = parser_node(p, kind, NULL);
    for (node **link = &made->arguments; another_item(p, !made->arguments, closer); link = &(*link)->next) {
        *link = parse_expression(p, true);
        if (kind == NODE_DICT) {
            parser_expect(p, ":");
            link = &(*link)->next;
            *link = parse_expression(p, true);
        }
    }
    return made;
}

static node *parse_name(parser *p) {
    node *made = parser_node(p, NODE_NAME, NULL);
    made->content = parser_name(p);
    span name = string_span(made->content);
    if (words_include("true True false False none None ", name)) {
        made->kind = NODE_LITERAL;
        made->content = (name.data[0] | 0x20) == 'n' ? NONE : value_bool((name.data[0] | 0x20) == 't');
    }
    p->uses |= (USES_VARARGS * span_is(name, "varargs")) | (USES_KWARGS * span_is(name, "kwargs")) |
               (USES_CALLER * span_is(name, "caller"));
    return made;
}

static node *parse_primary(parser *p) {
    if (parser_peek(p)->kind == LEXEME_NAME)
        return parse_name(p);
    if (parser_peek(p)->kind == LEXEME_LITERAL) {
        node *made = literal(p, p->next->content);
        for (p->next++; made->content.kind == VALUE_STRING && parser_peek(p)->kind == LEXEME_LITERAL &&
                        p->next->content.kind == VALUE_STRING;
             p->next++)
            made->content = value_concat(p->j, made->content, p->next->content);
        return made;
    }
    if (parser_accept(p, "["))
        return parse_collection(p, NODE_LIST, "]");
    if (parser_accept(p, "{"))
        return parse_collection(p, NODE_DICT, "}");
    if (!parser_accept(p, "("))
        parser_fail_expecting(p, "an expression");
    node *inner = p->j->failed || parser_sees(p, ")") ? parser_node(p, NODE_TUPLE, NULL) : parse_tuple(p, true);
    parser_expect(p, ")");
    return inner;
}

// After the opening parenthesis.
static node *parse_arguments(parser *p) {
    node *first = NULL;
    bool named = false;
    for (node **link = &first; another_item(p, !first, ")"); link = &(*link)->next) {
        bool keywords = parser_accept(p, "**");
        if (keywords || parser_accept(p, "*")) {
            *link = parser_node(p, NODE_SPREAD, parse_expression(p, true));
            (*link)->variant = keywords;
        } else if (parser_peek(p)->kind == LEXEME_NAME && span_is(p->next[1].spelling, "=")) {
            value name = parser_name(p);
            parser_expect(p, "=");
            *link = parser_node(p, NODE_KEYWORD, parse_expression(p, true));
            (*link)->content = name;
            named = true;
        } else {
            if (named)
                parser_fail_expecting(p, "a named argument");
            *link = parse_expression(p, true);
        }
    }
    return first;
}

static node *parse_bound(parser *p) {
    return parser_sees(p, ":") || parser_sees(p, "]") ? literal(p, NONE) : parse_expression(p, true);
}

static node *parse_subscript(parser *p, node *subject) {
    node *made = parser_node(p, NODE_ITEM, subject);
    made->arguments = parser_sees(p, ":") ? literal(p, NONE) : parse_tuple(p, true);
    if (parser_accept(p, ":")) {
        node *stop = parse_bound(p);
        stop->next = parser_accept(p, ":") ? parse_bound(p) : literal(p, NONE);
        made->arguments->next = stop;
        made->kind = NODE_SLICE;
    }
    parser_expect(p, "]");
    return made;
}

static node *parse_postfix(parser *p, node *subject) {
    for (;;) {
        if (parser_accept(p, "[")) {
            subject = parse_subscript(p, subject);
        } else if (parser_accept(p, "(")) {
            subject = parser_node(p, NODE_CALL, subject);
            subject->arguments = parse_arguments(p);
        } else if (!parser_accept(p, ".")) {
            return subject;
        } else if (parser_peek(p)->content.kind == VALUE_INT) {
            subject = parser_node(p, NODE_ITEM, subject);
            subject->arguments = parse_primary(p);
        } else {
            subject = parser_node(p, NODE_ATTRIBUTE, subject);
            subject->content = parser_name(p);
            subject->variant = !is_dict_method(string_span(subject->content));
        }
    }
}

node *parse_filter(parser *p, node *subject) {
    node *made = parser_node(p, NODE_BUILTIN, subject);
    made->content = parser_name(p);
    made->builtin = filter_named(string_span(made->content));
    if (parser_accept(p, "("))
        made->arguments = parse_arguments(p);
    return made;
}

static node *parse_test(parser *p, node *subject) {
    bool negated = parser_accept(p, "not");
    node *made = parser_node(p, NODE_BUILTIN, subject);
    made->variant = true;
    made->content = parser_name(p);
    made->builtin = test_named(string_span(made->content));
    const lexeme *after = parser_peek(p);
    if (parser_accept(p, "("))
        made->arguments = parse_arguments(p);
    else if (after->kind == LEXEME_LITERAL || parser_sees(p, "[") || parser_sees(p, "{") ||
             (after->kind == LEXEME_NAME && !words_include("else or and ", after->spelling)))
        made->arguments = parse_postfix(p, parse_primary(p));
    return negated ? parser_node(p, NODE_NOT, made) : made;
}

static node *parse_signed(parser *p) {
    bool minus = parser_accept(p, "-");
    if (!minus && !parser_accept(p, "+"))
        return parse_postfix(p, parse_primary(p));
    parser_nest(p);
    node *made = parser_node(p, NODE_SIGN, parse_signed(p));
    made->variant = minus;
    p->nesting--;
    return made;
}

static node *parse_filtered(parser *p) {
    node *subject = parse_signed(p);
    for (;;) {
        if (parser_accept(p, "|"))
            subject = parse_filter(p, subject);
        else if (parser_accept(p, "is"))
            subject = parse_test(p, subject);
        else
            return subject;
    }
}

// The operator_kind that comes next, if it is of this level; otherwise -1.
static int accept_operator(parser *p, int level) {
    for (int i = 0; i < (int)COUNT_OF(operators); i++) {
        if (operators[i].level != level || !parser_accept(p, operators[i].spelling))
            continue;
        if (i == OPERATOR_NOT_IN)
            parser_expect(p, "in");
        return i;
    }
    return -1;
}

// Runs of one operator become lists, so that a long sum is not a deep tree.
static node *parse_level(parser *p, int level) {
    if (level == LEVEL_UNARY)
        return parse_filtered(p);
    if (level == LEVEL_NOT && parser_accept(p, "not")) {
        parser_nest(p);
        node *negation = parser_node(p, NODE_NOT, parse_level(p, level));
        p->nesting--;
        return negation;
    }
    node *first = parse_level(p, level + 1);
    node *rest = NULL;
    if (level <= LEVEL_AND) {
        for (node **link = &rest; parser_accept(p, level == LEVEL_OR ? "or" : "and"); link = &(*link)->next)
            *link = parse_level(p, level + 1);
    } else {
        int kind = 0;
        for (node **link = &rest; (kind = accept_operator(p, level)) >= 0; link = &(*link)->next) {
            *link = parser_node(p, NODE_OPERAND, parse_level(p, level + 1));
            (*link)->variant = (uint8_t)kind;
        }
    }
    if (!rest)
        return first;
    static const uint8_t kinds[] = {[LEVEL_OR] = NODE_OR, [LEVEL_AND] = NODE_AND, [LEVEL_COMPARE] = NODE_COMPARE};
    node *made = parser_node(p, level <= LEVEL_COMPARE ? kinds[level] : NODE_CHAIN, first);
    made->arguments = rest;
    return made;
}

node *parse_expression(parser *p, bool choice) {
    parser_nest(p);
    node *made = parse_level(p, LEVEL_OR);
    while (choice && parser_accept(p, "if")) {
        node *body = made;
        made = parser_node(p, NODE_CHOICE, NULL);
        made->body = body;
        made->condition = parse_level(p, LEVEL_OR);
        made->otherwise = parser_accept(p, "else") ? parse_expression(p, true) : literal(p, UNDEFINED);
    }
    p->nesting--;
    return made;
}

node *parse_tuple(parser *p, bool choice) {
    node *last = parse_expression(p, choice);
    if (!parser_sees(p, ","))
        return last;
    node *tuple = parser_node(p, NODE_TUPLE, NULL);
    tuple->arguments = last;
    while (parser_accept(p, ",") && parser_peek(p)->kind != LEXEME_CLOSE && !parser_sees(p, ")")) {
        last->next = parse_expression(p, choice);
        last = last->next;
    }
    return tuple;
}
