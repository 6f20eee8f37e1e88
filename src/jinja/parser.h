// What the parsers of statements and of expressions share. After a failure the input seems to have ended.
#pragma once

#include "jinja/lexer.h"
#include "jinja/syntax.h"

typedef struct parser {
    jinja *j;
    const lexeme *next, *end;
    uint32_t nesting;
    bool in_loop;
    uint8_t uses; // of the macro being parsed
    node *spare;  // stands in for nodes after a failure
} parser;

static inline const lexeme *parser_peek(const parser *p) {
    return p->j->failed ? p->end : p->next;
}

// Whether the next token is this name or symbol.
bool parser_sees(const parser *p, const char *spelling);
bool parser_accept(parser *p, const char *spelling);
void parser_expect(parser *p, const char *spelling);
void parser_fail_expecting(parser *p, const char *wanted);
value parser_name(parser *p);
__attribute__((returns_nonnull)) node *parser_node(parser *p, node_kind kind, node *subject);
// Undo it with `p->nesting--`.
void parser_nest(parser *p);

// `a if b else c` is allowed only with `choice`.
__attribute__((returns_nonnull)) node *parse_expression(parser *p, bool choice);
// Expressions with commas between them are a tuple.
node *parse_tuple(parser *p, bool choice);
// One filter, after its bar.
node *parse_filter(parser *p, node *subject);
