// Running a parsed template.
#pragma once

#include "jinja/syntax.h"

typedef struct binding {
    value name, content;
} binding;

// Scopes live on the C stack, and their variables in `j->bindings`. Values refer to a scope by number, so one that
// outlives its scope is caught.
typedef struct scope {
    struct scope *below;           // the one that was running before
    const struct scope *enclosing; // where other names are looked up
    size_t first, count;
    uint32_t number;
    struct loop *loop;
} scope;

typedef enum flow { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE } flow;

void scope_open(jinja *j, scope *opened, const scope *enclosing);
void scope_close(jinja *j);
// Fails and gives NULL when the scope of this macro or loop has ended.
const scope *scope_of(jinja *j, value v);
// In the innermost scope.
void scope_bind(jinja *j, value name, value content);
value scope_look_up(jinja *j, value name);

value jinja_evaluate(jinja *j, const node *expression);
flow jinja_execute(jinja *j, const node *statements);
void jinja_assign(jinja *j, const node *target, value content);
// What the statements print, in a scope that the caller has opened.
value jinja_capture(jinja *j, const node *statements);
value macro_call(jinja *j, value macro, value arguments, value keywords);

flow loop_run(jinja *j, const node *statement, value iterable, const scope *enclosing, uint32_t depth);
// MISSING when there is none.
value loop_attribute(jinja *j, value v, value name);
// loop(items), in a recursive loop.
value loop_recurse(jinja *j, value v, value arguments);
value loop_call_method(jinja *j, value v, value name, value arguments);
