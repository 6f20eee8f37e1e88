// The tree of a parsed template. Lists of nodes are chained by `next`.
#pragma once

#include "jinja/value.h"

typedef enum node_kind {
    // Expressions
    NODE_LITERAL,   // content
    NODE_NAME,      // content
    NODE_LIST,      // [arguments]
    NODE_TUPLE,     // (arguments)
    NODE_DICT,      // {arguments}, keys and items in turn
    NODE_ATTRIBUTE, // subject.content; `variant` is set when no dict has a method of that name
    NODE_ITEM,      // subject[arguments]
    NODE_SLICE,     // subject[three arguments]
    NODE_CALL,      // subject(arguments)
    NODE_KEYWORD,   // content=subject, among arguments or parameters
    NODE_SPREAD,    // *subject among arguments, or **subject when `variant` is set
    NODE_BUILTIN,   // subject|content(arguments), or subject is content(arguments) when `variant` is set
    NODE_SIGN,      // +subject, or -subject when `variant` is set
    NODE_NOT,       // not subject
    NODE_AND,       // subject and arguments
    NODE_OR,        // subject or arguments
    NODE_CHAIN,     // subject, then each of `arguments` in turn: + - * and the like
    NODE_COMPARE,   // the same for comparisons
    NODE_OPERAND,   // in those: the operator_kind `variant` and its right-hand `subject`
    NODE_CHOICE,    // body if condition else otherwise
    NODE_CAPTURE,   // what `body` prints
    NODE_MACRO,     // macro content(arguments) body; `variant` has the USES_ bits
    // Statements
    NODE_OUTPUT, // {{ subject }}
    NODE_IF,     // if condition body else otherwise
    NODE_FOR,    // for arguments in subject if condition body else otherwise; recursive when `variant` is set
    NODE_SET,    // set arguments = subject
    NODE_WITH,   // body in a scope of its own, after the NODE_SETs in `arguments`
    NODE_BREAK,
    NODE_CONTINUE,
} node_kind;

enum { USES_VARARGS = 1, USES_KWARGS = 2, USES_CALLER = 4 };

typedef struct node {
    uint8_t kind, variant;
    uint32_t line;
    value content;
    const struct builtin *builtin; // NULL for a filter or test that gunnel lacks, which fails only if reached
    struct node *subject, *arguments, *condition, *body, *otherwise, *next;
} node;

// The template's statements, in the rendering's heap. Check `j->failed`.
const node *jinja_parse(jinja *j, span source);
