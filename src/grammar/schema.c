// Compiles a JSON schema. Each distinct conjunction becomes one rule, from a queue, so recursion needs no special care.
#include "base/array.h"
#include "base/numbers.h"
#include "grammar/compiler.h"
#include "grammar/derived.h"

#include <stdlib.h>

grammar_rule value_rule(compiler *c, const conjunction *all) {
    uint32_t id = intern(&c->queue, all, offsetof(conjunction, items) + all->count * sizeof(const json_t *));
    if (!grammar_has_memory(c->g, !c->queue.failed))
        return 0;
    uint32_t *made = &c->queue.items[id].value;
    if (!*made && grammar_spend(c->g, 200 + 50 * all->count))
        *made = rule_add(c->g, (rule){.kind = RULE_CHOICE});
    return *made;
}

grammar_rule enclose_other(compiler *c, const conjunction *all, grammar_rule value) {
    const bare_value *bare = c->desc->bare;
    return all->bare && value ? GRAMMAR_SEQUENCE(c->g, bare->before_other, value, bare->after_other) : value;
}

// What a validator may accept under each branch. NULL after a failure.
static conjunction *judge_branches(compiler *c, const json_t *branches) {
    conjunction *judged = grammar_alloc(c->g, json_array_size(branches), sizeof *judged);
    for (size_t i = 0; judged && i < json_array_size(branches); i++)
        judged[i] = conjunction_judged(&c->reader, json_array_get(branches, i));
    return judged;
}

static bool overlaps(compiler *c, const conjunction *branch, const conjunction *judged, size_t count, size_t own) {
    for (size_t k = 0; k < count && !c->g->failure.status; k++)
        if (k != own && !conjunctions_disjoint(&c->reader, branch, &judged[k]))
            return true;
    return false;
}

static grammar_rule narrowed_branch(compiler *c, conjunction *branch, const json_t *branches, size_t index) {
    c->reader.negates = true;
    if (c->reader.loose)
        grammar_skip(c->g, "oneOf");
    else
        conjunction_add(&c->reader, branch, derived_none_of(&c->reader, branches, index));
    grammar_rule made = value_rule(c, branch);
    if (grammar_has_memory(c->g, ARRAY_RESERVE(c->narrowed, c->narrowed_capacity, c->narrowed_count + 1)))
        c->narrowed[c->narrowed_count++] = made;
    return made;
}

static grammar_rule union_rule(compiler *c, const conjunction *all, const json_t *owner, const json_t *branches) {
    size_t count = json_array_size(branches);
    const conjunction *judged = branches == json_object_get(owner, "oneOf") ? judge_branches(c, branches) : NULL;
    grammar_rule *options = grammar_alloc(c->g, count, sizeof *options);
    for (size_t i = 0; options && i < count; i++) {
        conjunction branch = conjunction_branch(&c->reader, all, branches, i);
        options[i] = judged && overlaps(c, &branch, judged, count, i) ? narrowed_branch(c, &branch, branches, i)
                                                                      : value_rule(c, &branch);
    }
    return options ? grammar_choice(c->g, options, count) : 0;
}

static grammar_rule compile(compiler *c, const conjunction *all) {
    if (all->excluded == TYPE_ANY)
        return 0;
    const json_t *owner, *branches = conjunction_open_union(all, &owner);
    if (branches)
        return union_rule(c, all, owner, branches);
    const json_t *excluded = conjunction_open_exclusion(&c->reader, all);
    if (excluded)
        return exclusion_rule(c, all, excluded);
    json_t *values = conjunction_values(&c->reader, all);
    if (values) {
        grammar_rule made = values_rule(c, all, values, 0, json_array_size(values));
        json_decref(values);
        return made;
    }
    unsigned types = conjunction_types(all);
    bool arrays = types & TYPE_ARRAY && !excepts_type(all, TYPE_ARRAY);
    bool objects = types & TYPE_OBJECT && !excepts_type(all, TYPE_OBJECT);
    grammar_rule options[] = {
        types & (TYPE_NULL | TYPE_BOOLEAN) ? constants_rule(c, all, types) : 0,
        types & TYPE_STRING ? string_rule(c, all) : 0,
        types & TYPE_NUMBER ? enclose_other(c, all, number_rule(c, all, false)) : 0,
        arrays ? enclose_other(c, all, array_rule(c, all)) : 0,
        objects ? enclose_other(c, all, object_rule(c, all)) : 0,
    };
    return grammar_choice(c->g, options, COUNT_OF(options));
}

static void drain_queue(compiler *c) {
    for (size_t i = 0; i < c->queue.count && !c->g->failure.status; i++) {
        interned item = c->queue.items[i];
        conjunction all = {0};
        memcpy(&all, item.data, item.size);
        grammar_rule made = GRAMMAR_CHOICE(c->g, compile(c, &all));
        c->g->rules[item.value] = c->g->rules[made];
        if (c->g->failure.status) {
            const json_t *patterned = conjunction_find(&all, "pattern");
            schema_locate_failure(&c->reader, patterned ? patterned : all.items[0]);
        }
    }
}

static void make_punctuation(compiler *c) {
    grammar *g = c->g;
    const char *quote = c->desc->notation.quote;
    c->nothing = grammar_sequence(g, NULL, 0);
    if (quote)
        c->space = c->nothing;
    else if (c->desc->bare && !c->desc->bare->until[strspn(c->desc->bare->until, " \t\n")])
        c->space = grammar_pattern(g, "^ ?$"); // a line break would end the value
    else
        c->space = grammar_space(g);
    c->comma = GRAMMAR_SEQUENCE(g, word(c, ","), c->space);
    c->colon = GRAMMAR_CHOICE(g, word(c, ":"), quote ? 0 : word(c, ": "));
    c->quote = quote ? grammar_marker(g, quote) : word(c, "\"");
}

// How much of a schema an attempt enforces. A lenient one falls back from each to the next.
typedef enum rigour { RIGOUR_FULL, RIGOUR_NO_NEGATION, RIGOUR_NONE } rigour;

// Sets `level` to that of the attempt to make instead, if this one is of no use.
static grammar_rule attempt(grammar *g, const schema_desc *desc, rigour *level) {
    const json_t *root = desc->root ? desc->root : desc->schema;
    compiler c = {.g = g, .desc = desc};
    c.reader = (schema_reader){.g = g,
                               .root = root,
                               .name = desc->name ? desc->name : "schema",
                               .lenient = desc->lenient,
                               .loose = *level > RIGOUR_FULL,
                               .draft = schema_draft(root)};
    make_punctuation(&c);
    conjunction all = {.excluded = desc->object_only ? TYPE_ANY & ~TYPE_OBJECT : 0, .bare = desc->bare != NULL};
    if (*level == RIGOUR_NONE)
        grammar_skip(g, "");
    else
        conjunction_add(&c.reader, &all, desc->schema);
    grammar_rule whole = value_rule(&c, &all);
    drain_queue(&c);
    rules_settle(g, whole);

    // A branch that others cover wholly shows that "anyOf" was meant.
    bool is_empty = !g->failure.status && !g->rules[whole].alive, too_narrow = is_empty;
    for (size_t i = 0; i < c.narrowed_count && !g->failure.status; i++)
        too_narrow |= !g->rules[c.narrowed[i]].alive;
    bool too_large = g->failure.status == GNL_ERROR_LIMIT;
    if (is_empty && !desc->optional)
        error_set(&g->failure, GNL_ERROR_ARGUMENT, "no %s that can be written satisfies the schema; loosen it",
                  desc->object_only ? "object" : "value");
    if (desc->lenient && *level == RIGOUR_FULL && c.reader.negates && (too_narrow || too_large))
        *level = RIGOUR_NO_NEGATION;
    else if ((desc->lenient && too_large) || (desc->yields && g->failure.status == GNL_ERROR_ARGUMENT))
        *level = RIGOUR_NONE;

    if (g->failure.status)
        schema_locate_failure(&c.reader, desc->schema);
    interner_free(&c.queue);
    schema_reader_free(&c.reader);
    free(c.narrowed);
    return g->failure.status || is_empty ? 0 : whole;
}

grammar_rule grammar_schema(grammar *g, const schema_desc *desc) {
    for (rigour level = RIGOUR_FULL; !g->failure.status;) {
        const rigour tried = level;
        const uint64_t work = g->work;
        const grammar_rule first = (grammar_rule)g->count;
        grammar_rule made = attempt(g, desc, &level);
        if (level == tried)
            return made;
        rules_take_back(g, first, work);
    }
    return 0;
}
