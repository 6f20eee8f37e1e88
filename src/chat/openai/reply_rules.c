#include "chat/openai/reply_rules.h"

#include "chat/openai/call_grammar.h"
#include "chat/openai/members.h"
#include "chat/reasoning.h"

#include <stdlib.h>

static bool read_format(reply_rules *rules, const json_t *format, api_error *error) {
    if (!format || member_is(format, "type", "text"))
        return true;
    // Clients of llama.cpp put the schema beside the type.
    const json_t *holder = member(format, "json_schema") ? member(format, "json_schema") : format;
    rules->json = true;
    rules->schema = member(holder, "schema");
    bool has_its_schema = rules->schema || (holder == format && member_is(format, "type", "json_object"));
    return (has_its_schema && (member_is(format, "type", "json_object") || member_is(format, "type", "json_schema"))) ||
           REFUSE(error, "response_format", GNL_ERROR_ARGUMENT,
                  "\"response_format\" must be {\"type\": \"text\"}, {\"type\": \"json_object\"} or "
                  "{\"type\": \"json_schema\", \"json_schema\": {\"schema\": ...}}");
}

bool reply_rules_read(reply_rules *rules, json_t *body, const completion_desc *desc, const gnl_tokenizer *tokenizer,
                      api_error *error) {
    *rules = (reply_rules){0};
    if (!read_format(rules, member(body, "response_format"), error) ||
        !tools_read(&rules->tools, body, call_format_of(tokenizer, desc->chat_template), error) ||
        !call_grammar_check(&rules->tools, error))
        return false;
    const call_format *format = rules->tools.format;
    rules->channels =
        format ? format->style == CALLS_HARMONY
               : desc->chat && rules->json && reasoning_begin(tokenizer, NULL, 0).style == REASONING_CHANNELS;
    return reply_rules_compile(rules, tokenizer, error);
}

static grammar_rule value_rule(grammar *g, const reply_rules *rules) {
    const schema_desc desc = {
        .schema = rules->schema, .name = "response_format.json_schema.schema", .object_only = !rules->schema};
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
    return (!rules->json || compile(&rules->value, value_rule, rules, tokenizer, "response_format", error)) &&
           (!(rules->channels || rules->tools.count) ||
            compile(&rules->calls, calls_rule, rules, tokenizer, "tools", error));
}

void reply_rules_release(reply_rules *rules) {
    grammar_free(rules->value);
    grammar_free(rules->calls);
    rules->value = rules->calls = NULL;
}

void reply_rules_free(reply_rules *rules) {
    reply_rules_release(rules);
    free(rules->tools.items);
    text_free(&rules->prefill);
}
