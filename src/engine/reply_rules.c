#include "engine/reply_rules.h"

#include "base/numbers.h"
#include "chat/reasoning.h"
#include "chat/request_json.h"
#include "engine/calls/call_grammar.h"

#include <stdio.h>

bool reply_rules_settle(reply_rules *rules, const gnl_tokenizer *tokenizer, bool raw_text, api_error *error) {
    if (!call_grammar_check(&rules->tools, error))
        return false;
    form_kind kind = rules->tools.offer.form.kind;
    rules->channels = kind
                          ? kind == FORM_CHANNELS
                          : !raw_text && rules->json && reasoning_begin(tokenizer, NULL, 0).style == REASONING_CHANNELS;
    return reply_rules_compile(rules, tokenizer, error);
}

static grammar_rule value_rule(grammar *g, const reply_rules *rules) {
    const schema_desc desc = {
        .schema = rules->schema, .name = rules->schema_name, .object_only = !rules->schema, .lenient = rules->lenient};
    return GRAMMAR_SEQUENCE(g, grammar_space(g), grammar_schema(g, &desc));
}

static grammar_rule calls_rule(grammar *g, const reply_rules *rules) {
    return rules->channels ? header_grammar(g, &rules->tools, rules->json) : call_grammar(g, &rules->tools);
}

static bool compile(grammar **g, grammar_rule (*build)(grammar *, const reply_rules *), const reply_rules *rules,
                    const gnl_tokenizer *tokenizer, const char *param, api_error *error) {
    if (*g)
        return true;
    *g = grammar_create(tokenizer, &error->cause);
    if (*g && grammar_finish(*g, build(*g, rules), &error->cause))
        return true;
    grammar_free(*g);
    *g = NULL;
    return api_error_blame(error, param, NULL);
}

bool reply_rules_compile(reply_rules *rules, const gnl_tokenizer *tokenizer, api_error *error) {
    return (!rules->json || compile(&rules->value, value_rule, rules, tokenizer, "schema", error)) &&
           (!(rules->channels || rules->tools.count) ||
            compile(&rules->calls, calls_rule, rules, tokenizer, "tools", error));
}

bool gnl_schema_check(const gnl_tokenizer *tokenizer, const char *schema, gnl_error *error) {
    if (!tokenizer || !schema)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_schema_check was given NULL; pass a tokenizer and a schema");
    reply_rules rules = {.json = true, .schema_name = "schema"};
    api_error problem = {0};
    bool fine = chat_schema_parse(&rules.schema, schema, "the schema", &problem.cause) &&
                reply_rules_compile(&rules, tokenizer, &problem);
    reply_rules_free(&rules);
    return api_error_pass(fine, &problem, error);
}

json_t *reply_rules_skipped(const reply_rules *rules) {
    const grammar *both[] = {rules->value, rules->calls};
    json_t *names = json_object();
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        json_t *keywords = both[i] ? grammar_skipped(both[i]) : NULL;
        for (void *at = json_object_iter(keywords); at; at = json_object_iter_next(keywords, at)) {
            const char *keyword = json_object_iter_key(at);
            char name[64];
            // The names go in a header, where a dollar sign would be escaped.
            snprintf(name, sizeof name, "%s%s%s", i ? "tools.parameters" : "schema", *keyword ? "." : "",
                     keyword + (*keyword == '$'));
            if (json_object_set_new(names, name, json_true())) {
                json_decref(names);
                return NULL;
            }
        }
    }
    return names;
}

void reply_rules_release(reply_rules *rules) {
    grammar_free(rules->value);
    grammar_free(rules->calls);
    rules->value = rules->calls = NULL;
}

void reply_rules_free(reply_rules *rules) {
    reply_rules_release(rules);
    tools_free(&rules->tools);
    json_decref(rules->schema);
    text_free(&rules->prefill);
}
