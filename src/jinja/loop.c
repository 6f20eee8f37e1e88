// The for statement and its `loop` variable.
#include "jinja/evaluator.h"

#include "jinja/builtins.h"

enum { COLLECT_AFTER_BYTES = 256 * 1024 };

typedef struct loop {
    const node *statement;
    const scope *enclosing;
    value items;
    // A loop's condition may read what its body changes, so like jinja2 it tests items only as they are needed.
    uint32_t *kept; // the positions of those that passed; NULL when there is no condition
    uint32_t tested, passed;
    uint32_t index, depth;
    value memory; // a namespace for loop.changed(), which survives collections as all namespaces do
} loop;

// Whether the loop has an item at this index.
static bool loop_reaches(jinja *j, loop *state, uint32_t index) {
    while (state->passed <= index && state->tested < state->items.length && !j->failed) {
        uint32_t position = state->tested++;
        scope inner;
        scope_open(j, &inner, state->enclosing);
        jinja_assign(j, state->statement->arguments, list_at(state->items, position));
        if (value_truth(jinja_evaluate(j, state->statement->condition)))
            state->kept[state->passed++] = position;
        scope_close(j);
    }
    return index < state->passed && !j->failed;
}

static value loop_item(jinja *j, loop *state, uint32_t index) {
    if (!loop_reaches(j, state, index))
        return UNDEFINED;
    return list_at(state->items, state->kept ? state->kept[index] : index);
}

// Returns whether some pass ran to the end of the body.
static bool run_passes(jinja *j, loop *state) {
    // Between passes, what earlier ones allocated can be reached only through a namespace.
    const allocation *boundary = j->newest;
    size_t settled = j->memory;
    bool completed = false;
    scope inner;
    scope_open(j, &inner, state->enclosing);
    inner.loop = state;
    for (flow result = FLOW_NEXT; result != FLOW_BREAK && jinja_spend(j, 1); state->index++) {
        if (!loop_reaches(j, state, state->index))
            break;
        jinja_assign(j, state->statement->arguments, loop_item(j, state, state->index));
        result = jinja_execute(j, state->statement->body);
        completed = completed || result == FLOW_NEXT;
        j->binding_count = inner.first;
        inner.count = 0;
        if (j->memory > settled + (settled / 2) + COLLECT_AFTER_BYTES) {
            value_collect(j, boundary);
            settled = j->memory;
        }
    }
    scope_close(j);
    return completed;
}

flow loop_run(jinja *j, const node *statement, value iterable, const scope *enclosing, uint32_t depth) {
    loop state = {.statement = statement, .enclosing = enclosing, .items = value_items(j, iterable), .depth = depth};
    state.memory = namespace_create(j);
    if (statement->condition)
        state.kept = jinja_alloc(j, (uint64_t)state.items.length * sizeof *state.kept);
    else
        state.tested = state.passed = state.items.length;
    if (j->failed)
        return FLOW_NEXT;
    bool completed = run_passes(j, &state);
    if (iterable.kind == VALUE_GENERATOR && !j->failed)
        generator_give_back(iterable, state.items, state.kept ? state.tested : state.index);
    if (completed || !statement->otherwise)
        return FLOW_NEXT;
    scope inner;
    scope_open(j, &inner, enclosing);
    flow result = jinja_execute(j, statement->otherwise);
    scope_close(j);
    return result;
}

static loop *loop_of(jinja *j, value v) {
    const scope *owner = scope_of(j, v);
    return owner ? owner->loop : NULL;
}

value loop_attribute(jinja *j, value v, value name) {
    loop *state = loop_of(j, v);
    if (!state)
        return MISSING;
    span word = string_span(name);
    bool from_one = word.length && word.data[word.length - 1] != '0';
    if (words_include("index index0 ", word))
        return value_int(state->index + from_one);
    if (span_is(word, "first"))
        return value_bool(state->index == 0);
    if (span_is(word, "last"))
        return value_bool(!loop_reaches(j, state, state->index + 1));
    if (span_is(word, "previtem"))
        return state->index ? loop_item(j, state, state->index - 1) : MISSING;
    if (span_is(word, "nextitem"))
        return loop_item(j, state, state->index + 1);
    if (words_include("depth depth0 ", word))
        return value_int(state->depth + from_one);
    if (words_include("cycle changed ", word))
        return value_as(VALUE_METHOD, list_pair(j, v, name));
    if (!words_include("length revindex revindex0 ", word))
        return MISSING;
    loop_reaches(j, state, UINT32_MAX);
    return value_int(span_is(word, "length") ? state->passed : state->passed - state->index - !from_one);
}

value loop_call_method(jinja *j, value v, value name, value arguments) {
    loop *state = loop_of(j, v);
    if (!state)
        return UNDEFINED;
    if (string_is(name, "cycle"))
        return arguments.length ? list_at(arguments, state->index % arguments.length) : RAISE(j, "nothing to cycle");
    bool changed = !value_equal(j, dict_get(j, state->memory, name), arguments);
    dict_put(j, &state->memory, name, arguments);
    return value_bool(changed);
}

value loop_recurse(jinja *j, value v, value arguments) {
    const loop *state = loop_of(j, v);
    if (!state || !state->statement->variant || arguments.length != 1)
        return RAISE(j, "loop() takes one argument, in a loop marked recursive");
    flagged_text captured = {0};
    flagged_text *outer = j->output;
    j->output = &captured;
    loop_run(j, state->statement, list_at(arguments, 0), state->enclosing, state->depth + 1);
    j->output = outer;
    return flagged_finish(j, &captured);
}
