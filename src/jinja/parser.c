// Statements, and the steps over tokens that all parsing uses.
#include "jinja/parser.h"

#include <stdio.h>
#include <stdlib.h>

#define SYNTAX_ERROR(p, ...) ((p)->j->line = (p)->next->line, jinja_fail((p)->j, GNL_ERROR_FORMAT, __VA_ARGS__))

bool parser_sees(const parser *p, const char *spelling) {
    const lexeme *next = parser_peek(p);
    return (next->kind == LEXEME_NAME || next->kind == LEXEME_SYMBOL) && span_is(next->spelling, spelling);
}

bool parser_accept(parser *p, const char *spelling) {
    bool found = parser_sees(p, spelling);
    p->next += found;
    return found;
}

void parser_fail_expecting(parser *p, const char *wanted) {
    if (p->next->kind == LEXEME_END)
        SYNTAX_ERROR(p, "expected %s, but the template ends", wanted);
    else
        SYNTAX_ERROR(p, "expected %s, but found '%.*s'", wanted, (int)p->next->spelling.length, p->next->spelling.data);
}

void parser_expect(parser *p, const char *spelling) {
    if (parser_accept(p, spelling))
        return;
    char quoted[24];
    snprintf(quoted, sizeof quoted, "'%s'", spelling);
    parser_fail_expecting(p, quoted);
}

value parser_name(parser *p) {
    if (parser_peek(p)->kind == LEXEME_NAME)
        return p->next++->content;
    parser_fail_expecting(p, "a name");
    return EMPTY_STRING;
}

node *parser_node(parser *p, node_kind kind, node *subject) {
    node *made = jinja_alloc(p->j, sizeof *made);
    if (!made)
        return p->spare;
    *made = (node){.kind = (uint8_t)kind, .line = subject ? subject->line : p->next->line, .subject = subject};
    return made;
}

void parser_nest(parser *p) {
    if (++p->nesting <= JINJA_MAX_NESTING)
        return;
    p->j->line = p->next->line;
    jinja_fail(p->j, GNL_ERROR_LIMIT, "tags and brackets nest over %d deep", JINJA_MAX_NESTING);
}

static void close_tag(parser *p) {
    if (parser_peek(p)->kind == LEXEME_CLOSE)
        p->next++;
    else
        parser_fail_expecting(p, "the end of the tag");
}

static node *parse_statements(parser *p);

// Closes the current tag, and parses up to the name in the tag that ends or divides its block.
static node *parse_body(parser *p) {
    parser_accept(p, ":");
    close_tag(p);
    parser_nest(p);
    node *body = parse_statements(p);
    p->nesting--;
    return body;
}

// A whole block that `break` and `continue` cannot leave.
static node *parse_sealed_body(parser *p, const char *ender) {
    bool in_loop = p->in_loop;
    p->in_loop = false;
    node *body = parse_body(p);
    p->in_loop = in_loop;
    parser_expect(p, ender);
    return body;
}

static node *parse_target(parser *p, bool with_namespace);

static node *parse_single_target(parser *p, bool with_namespace) {
    if (parser_accept(p, "(")) {
        parser_nest(p);
        node *inner = parse_target(p, false);
        p->nesting--;
        parser_expect(p, ")");
        return inner;
    }
    node *target = parser_node(p, NODE_NAME, NULL);
    target->content = parser_name(p);
    if (with_namespace && parser_accept(p, ".")) {
        target = parser_node(p, NODE_ATTRIBUTE, target);
        target->content = parser_name(p);
    }
    return target;
}

static node *parse_target(parser *p, bool with_namespace) {
    node *last = parse_single_target(p, with_namespace);
    if (!parser_sees(p, ","))
        return last;
    node *tuple = parser_node(p, NODE_TUPLE, NULL);
    tuple->arguments = last;
    while (parser_accept(p, ",") && !parser_sees(p, ")")) {
        last->next = parse_single_target(p, with_namespace);
        last = last->next;
    }
    return tuple;
}

static node *parse_if(parser *p) {
    node *first = NULL;
    node **link = &first;
    do {
        node *branch = parser_node(p, NODE_IF, NULL);
        branch->condition = parse_tuple(p, false);
        branch->body = parse_body(p);
        *link = branch;
        link = &branch->otherwise;
    } while (parser_accept(p, "elif"));
    if (parser_accept(p, "else"))
        *link = parse_body(p);
    parser_expect(p, "endif");
    return first;
}

static node *parse_for(parser *p) {
    node *made = parser_node(p, NODE_FOR, NULL);
    made->arguments = parse_target(p, false);
    parser_expect(p, "in");
    made->subject = parse_tuple(p, false);
    if (parser_accept(p, "if"))
        made->condition = parse_expression(p, true);
    made->variant = parser_accept(p, "recursive");
    bool in_loop = p->in_loop;
    p->in_loop = true;
    made->body = parse_body(p);
    p->in_loop = in_loop && !made->variant;
    if (parser_accept(p, "else"))
        made->otherwise = parse_body(p);
    p->in_loop = in_loop;
    parser_expect(p, "endfor");
    return made;
}

// A block whose output goes through the filters in its opening tag.
static node *parse_capture(parser *p, bool starts_with_filter, const char *ender) {
    node *capture = parser_node(p, NODE_CAPTURE, NULL);
    node *filtered = starts_with_filter ? parse_filter(p, capture) : capture;
    while (parser_accept(p, "|"))
        filtered = parse_filter(p, filtered);
    capture->body = parse_sealed_body(p, ender);
    return filtered;
}

static node *parse_set(parser *p) {
    node *made = parser_node(p, NODE_SET, NULL);
    made->arguments = parse_target(p, true);
    made->subject = parser_accept(p, "=") ? parse_tuple(p, true) : parse_capture(p, false, "endset");
    return made;
}

static node *parse_with(parser *p) {
    node *made = parser_node(p, NODE_WITH, NULL);
    for (node **link = &made->arguments; parser_peek(p)->kind == LEXEME_NAME; link = &(*link)->next) {
        *link = parser_node(p, NODE_SET, NULL);
        (*link)->arguments = parse_target(p, false);
        parser_expect(p, "=");
        (*link)->subject = parse_expression(p, true);
        if (!parser_accept(p, ","))
            break;
    }
    made->body = parse_body(p);
    parser_expect(p, "endwith");
    return made;
}

// After the opening parenthesis.
static node *parse_parameters(parser *p) {
    node *first = NULL;
    for (node **link = &first; !parser_accept(p, ")") && !p->j->failed; link = &(*link)->next) {
        if (first)
            parser_expect(p, ",");
        *link = parser_node(p, NODE_KEYWORD, NULL);
        (*link)->content = parser_name(p);
        if (parser_accept(p, "="))
            (*link)->subject = parse_expression(p, true);
    }
    return first;
}

static void parse_macro_body(parser *p, node *macro, const char *ender) {
    uint8_t outer = p->uses;
    p->uses = 0;
    macro->body = parse_sealed_body(p, ender);
    macro->variant = p->uses;
    p->uses |= outer;
}

// A macro is a value assigned to its name.
static node *parse_macro(parser *p) {
    node *macro = parser_node(p, NODE_MACRO, NULL);
    node *made = parser_node(p, NODE_SET, macro);
    made->arguments = parser_node(p, NODE_NAME, NULL);
    made->arguments->content = macro->content = parser_name(p);
    parser_expect(p, "(");
    macro->arguments = parse_parameters(p);
    parse_macro_body(p, macro, "endmacro");
    return made;
}

// The block is a macro, passed as the argument `caller`.
static node *parse_call(parser *p) {
    node *macro = parser_node(p, NODE_MACRO, NULL);
    node *argument = parser_node(p, NODE_KEYWORD, macro);
    argument->content = macro->content = string_create(p->j, span_of("caller"), false);
    if (parser_accept(p, "("))
        macro->arguments = parse_parameters(p);
    node *call = parse_expression(p, true);
    if (call->kind != NODE_CALL)
        parser_fail_expecting(p, "a call");
    argument->next = call->arguments;
    call->arguments = argument;
    parse_macro_body(p, macro, "endcall");
    return parser_node(p, NODE_OUTPUT, call);
}

static node *parse_tag(parser *p) {
    if (parser_accept(p, "if"))
        return parse_if(p);
    if (parser_accept(p, "for"))
        return parse_for(p);
    if (parser_accept(p, "set"))
        return parse_set(p);
    if (parser_accept(p, "with"))
        return parse_with(p);
    if (parser_accept(p, "macro"))
        return parse_macro(p);
    if (parser_accept(p, "call"))
        return parse_call(p);
    if (parser_accept(p, "filter"))
        return parser_node(p, NODE_OUTPUT, parse_capture(p, true, "endfilter"));
    if (parser_accept(p, "generation")) { // it only marks the assistant's text, for training
        node *made = parser_node(p, NODE_WITH, NULL);
        made->body = parse_sealed_body(p, "endgeneration");
        return made;
    }
    p->j->line = p->next->line;
    value name = parser_name(p);
    if (!words_include("break continue ", string_span(name)))
        jinja_fail(p->j, GNL_ERROR_UNSUPPORTED, "the tag '%.*s' is not supported", STRING_ARGUMENTS(name));
    else if (!p->in_loop)
        SYNTAX_ERROR(p, "'%.*s' is not directly inside a loop", STRING_ARGUMENTS(name));
    return parser_node(p, string_is(name, "break") ? NODE_BREAK : NODE_CONTINUE, NULL);
}

static bool ends_block(const lexeme *name) {
    return name->kind == LEXEME_NAME &&
           words_include("elif else endif endfor endset endwith endmacro endcall endfilter endgeneration ",
                         name->spelling);
}

static node *parse_statements(parser *p) {
    node *first = NULL;
    for (node **link = &first; parser_peek(p)->kind != LEXEME_END; link = &(*link)->next) {
        const lexeme *opener = p->next++;
        if (opener->kind == LEXEME_TEXT) {
            node *literal = parser_node(p, NODE_LITERAL, NULL);
            literal->content = opener->content;
            literal->line = opener->line;
            *link = parser_node(p, NODE_OUTPUT, literal);
        } else if (opener->kind == LEXEME_OPEN_TAG && ends_block(p->next)) {
            break;
        } else {
            *link = opener->kind == LEXEME_OPEN_TAG ? parse_tag(p) : parser_node(p, NODE_OUTPUT, parse_tuple(p, true));
            close_tag(p);
        }
    }
    return first;
}

const node *jinja_parse(jinja *j, span source) {
    node *spare = jinja_alloc(j, sizeof *spare);
    lexeme *lexemes = spare ? jinja_lex(j, source) : NULL;
    if (!lexemes)
        return NULL;
    *spare = (node){0};
    parser p = {.j = j, .next = lexemes, .end = lexemes, .spare = spare};
    while (p.end->kind != LEXEME_END)
        p.end++;
    const node *statements = parse_statements(&p);
    if (p.next != p.end)
        SYNTAX_ERROR(&p, "'%.*s' has no block to end", (int)p.next->spelling.length, p.next->spelling.data);
    free(lexemes);
    return j->failed ? NULL : statements;
}
