#include "base/array.h"
#include "base/numbers.h"
#include "grammar/patterns.h"
#include "grammar/rules.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { MAX_WORK = 60 * 1000 * 1000, PLENTY_OF_KEYS = 4096 };

bool grammar_spend(grammar *g, uint64_t steps) {
    g->work += steps;
    if (g->work > MAX_WORK && !g->failure.status)
        error_set(&g->failure, GNL_ERROR_LIMIT, "the schema is too complex; use fewer unions, patterns or values");
    return !g->failure.status;
}

bool grammar_has_memory(grammar *g, bool ok) {
    return ok || (!g->failure.status && FAIL_MEMORY(&g->failure));
}

void *grammar_alloc(grammar *g, size_t count, size_t size) {
    if (!grammar_spend(g, (uint64_t)count * size))
        return NULL;
    void *memory = arena_alloc(&g->memory, count, size);
    grammar_has_memory(g, memory != NULL);
    return memory;
}

grammar *grammar_create(const gnl_tokenizer *tokenizer, gnl_error *error) {
    grammar *g = calloc(1, sizeof *g);
    if (g) {
        g->tokenizer = tokenizer;
        g->skipped = json_object();
        rule_add(g, (rule){.kind = RULE_CHOICE});
    }
    if ((g && g->count && g->skipped) || FAIL_MEMORY(error))
        return g;
    grammar_free(g);
    return NULL;
}

void grammar_free(grammar *g) {
    if (!g)
        return;
    arena_free(&g->memory);
    interner_free(&g->texts);
    json_decref(g->skipped);
    free(g->rules);
    free(g);
}

static uint32_t count_alive(const grammar *g, const grammar_rule *parts, uint32_t count) {
    uint32_t alive = 0;
    for (uint32_t i = 0; i < count; i++)
        alive += g->rules[parts[i]].alive;
    return alive;
}

static bool is_alive(const grammar *g, const rule *r) {
    if (r->least > r->most)
        return false;
    switch (r->kind) {
    case RULE_CHOICE:
        return count_alive(g, r->parts, r->count) > 0;
    case RULE_SEQUENCE:
        return count_alive(g, r->parts, r->count) == r->count;
    case RULE_REPEAT:
        return !r->least || g->rules[r->parts[0]].alive;
    case RULE_MEMBERS:
        return r->required <= r->most && count_alive(g, r->parts + MEMBERS_FIRST, r->required) == r->required &&
               (g->rules[r->parts[MEMBERS_EXTRA]].alive ||
                count_alive(g, r->parts + MEMBERS_FIRST, r->count - MEMBERS_FIRST) >= r->least);
    case RULE_TEXT:
        return automaton_can_finish(r->automaton, AUTOMATON_START, 0);
    default:
        return r->count > 0;
    }
}

grammar_rule rule_add(grammar *g, rule added) {
    if (!grammar_spend(g, sizeof added) || !grammar_has_memory(g, ARRAY_RESERVE(g->rules, g->capacity, g->count + 1)))
        return 0;
    added.alive = is_alive(g, &added);
    g->rules[g->count] = added;
    return (grammar_rule)g->count++;
}

void rules_settle(grammar *g, grammar_rule first) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = first; i < g->count; i++) {
            rule *r = &g->rules[i];
            if (grammar_spend(g, r->alive ? 1 : 1 + r->count) && !r->alive && is_alive(g, r))
                changed = r->alive = true;
        }
    }
}

int span_compare(const void *left, const void *right) {
    const span *a = left, *b = right;
    int order = memcmp(a->data, b->data, MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

grammar_rule rule_words(grammar *g, span *words, size_t count) {
    if (g->failure.status)
        return 0;
    qsort(words, count, sizeof *words, span_compare);
    return rule_add(g, (rule){.kind = RULE_WORDS, .count = (uint32_t)count, .words = words});
}

grammar_rule rule_text(grammar *g, const text_desc *desc) {
    text key = {0};
    text_append(&key, desc->patterns.data, desc->patterns.length);
    text_append(&key, (uint32_t[]){desc->least, desc->most, desc->multiple, desc->quoting}, 4 * sizeof(uint32_t));
    bool ok = grammar_has_memory(g, !key.failed && !desc->patterns.failed) && grammar_spend(g, key.length);
    uint32_t id = ok ? intern(&g->texts, key.data, key.length) : 0;
    text_free(&key);
    if (!ok || !grammar_has_memory(g, !g->texts.failed))
        return 0;
    uint32_t *known = &g->texts.items[id].value;
    if (!*known)
        *known = rule_add(
            g, (rule){.kind = RULE_TEXT, .quoting = (uint8_t)desc->quoting, .automaton = automaton_build(g, desc)});
    return *known;
}

grammar_rule rule_key(grammar *g, text_desc *desc) {
    // These have no short escape, and a quote has two spellings in Python.
    if (desc->quoting)
        pattern_add(&desc->patterns, "^[^\\x01-\\x07\\x0b\\x0e-\\x1f]*$");
    if (desc->quoting > QUOTING_JSON)
        pattern_add(&desc->patterns, "^[^'\"\\n\\t]*$");
    grammar_rule spelling = rule_text(g, desc);
    if (g->failure.status)
        return 0;
    rule key = g->rules[spelling];
    key.key = true;
    key.scarce = !automaton_has_texts(g, key.automaton, PLENTY_OF_KEYS);
    return rule_add(g, key);
}

void rules_take_back(grammar *g, grammar_rule first, uint64_t work) {
    g->work = MIN(g->work, MAX_WORK);
    uint64_t refund = MIN(g->work - work, 2 * (uint64_t)MAX_WORK - g->refunded);
    g->refunded += refund;
    g->work -= refund;
    g->count = first;
    g->failure = (gnl_error){0};
    for (size_t i = 0; i < g->texts.count; i++)
        if (g->texts.items[i].value >= first)
            g->texts.items[i].value = 0;
}

grammar_rule grammar_literal(grammar *g, span bytes) {
    span *word = grammar_alloc(g, 1, sizeof *word + bytes.length);
    if (word)
        *word = (span){memcpy(word + 1, bytes.length ? bytes.data : "", bytes.length), bytes.length};
    return rule_words(g, word, 1);
}

grammar_rule grammar_token(grammar *g, int32_t token) {
    return rule_add(
        g, (rule){.kind = RULE_TOKEN, .count = (uint32_t)token < tokenizer_size(g->tokenizer), .token = token});
}

grammar_rule grammar_marker(grammar *g, const char *spelling) {
    int32_t token = tokenizer_find(g->tokenizer, spelling);
    return tokenizer_is_marker(g->tokenizer, token) ? grammar_token(g, token) : grammar_literal(g, span_of(spelling));
}

grammar_rule grammar_pattern(grammar *g, const char *pattern) {
    const text patterns = {.data = (char *)pattern, .length = strlen(pattern) + 1};
    return rule_text(g, &(text_desc){.patterns = patterns, .most = GRAMMAR_UNBOUNDED});
}

grammar_rule grammar_new_key(grammar *g, const char *excluded, json_t *declared) {
    text_desc desc = {.most = GRAMMAR_UNBOUNDED};
    pattern_add(&desc.patterns, "^[\\w$@\\u00c0-\\ud7ff]");
    pattern_add_without(&desc.patterns, excluded);
    pattern_add_none_of(&desc.patterns, declared);
    grammar_rule made = rule_key(g, &desc);
    text_free(&desc.patterns);
    return made;
}

grammar_rule grammar_space(grammar *g) {
    // Bounded, so that no model can loop in it.
    return grammar_pattern(g, "^( ?|\n\n?( {0,40}|\t{0,10}))$");
}

static grammar_rule add_with_parts(grammar *g, rule added, const grammar_rule *parts, size_t count) {
    grammar_rule *copy = grammar_alloc(g, count, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = parts[i];
        added.key |= g->rules[parts[i]].key;
    }
    added.parts = copy;
    added.count = (uint32_t)count;
    return copy ? rule_add(g, added) : 0;
}

grammar_rule grammar_sequence(grammar *g, const grammar_rule *parts, size_t count) {
    return add_with_parts(g, (rule){.kind = RULE_SEQUENCE}, parts, count);
}

grammar_rule grammar_choice(grammar *g, const grammar_rule *options, size_t count) {
    return add_with_parts(g, (rule){.kind = RULE_CHOICE}, options, count);
}

grammar_rule grammar_repeat(grammar *g, grammar_rule part, uint32_t least, uint32_t most) {
    return add_with_parts(g, (rule){.kind = RULE_REPEAT, .least = least, .most = most}, &part, 1);
}

grammar_rule grammar_members(grammar *g, const members_desc *desc) {
    grammar_rule *parts = grammar_alloc(g, MEMBERS_FIRST + desc->count, sizeof *parts);
    if (!parts)
        return 0;
    parts[MEMBERS_OPEN] = desc->before;
    parts[MEMBERS_BETWEEN] = desc->between;
    parts[MEMBERS_CLOSE] = desc->after;
    parts[MEMBERS_EXTRA] = desc->extra;
    memcpy(parts + MEMBERS_FIRST, desc->members, desc->count * sizeof *parts);
    return rule_add(g, (rule){.kind = RULE_MEMBERS,
                              .count = MEMBERS_FIRST + (uint32_t)desc->count,
                              .least = 1,
                              .most = GRAMMAR_UNBOUNDED,
                              .required = (uint32_t)desc->required,
                              .parts = parts});
}

void grammar_skip(grammar *g, const char *keyword) {
    if (!g->failure.status)
        grammar_has_memory(g, !json_object_set_new(g->skipped, keyword, json_true()));
}

json_t *grammar_skipped(const grammar *g) {
    return g->skipped;
}

bool grammar_finish(grammar *g, grammar_rule reply, gnl_error *error) {
    g->reply = reply;
    if (g->failure.status)
        return FAIL(error, g->failure.status, "%s", g->failure.message);
    return g->rules[reply].alive || FAIL(error, GNL_ERROR_ARGUMENT, "no reply fits what was asked; allow at least one");
}
