#include "protocols/responses/responses.h"

#include "base/json_text.h"
#include "base/numbers.h"
#include "models/model.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_ECHO_MIB = 2 }; // a stream repeats it, on the thread that serves every other reply

// 0.7, and not the 0.699999988 of its float.
static json_t *short_number(float value) {
    return json_real(round(value * 1e6) / 1e6);
}

// Each member is the request's, if that has it. "tools" has only those that are in use.
static bool make_echo(response *r, const translation *t, const gnl_sampling *sampling, const protocol_desc *desc) {
    static const char defaults[] =
        "{\"instructions\": null, \"previous_response_id\": null, \"max_output_tokens\": null, \"max_tool_calls\": "
        "null,"
        " \"tool_choice\": \"auto\", \"parallel_tool_calls\": true, \"text\": {\"format\": {\"type\": \"text\"}},"
        " \"reasoning\": {\"effort\": null, \"summary\": null}, \"temperature\": 1, \"top_p\": 1, \"top_logprobs\": 0,"
        " \"presence_penalty\": 0, \"frequency_penalty\": 0, \"store\": true, \"metadata\": {}, \"user\": null,"
        " \"safety_identifier\": null, \"prompt_cache_key\": null}";
    r->echo = json_pack("{ss+ ss sI ss sb sn ss ss s[]}", "id", "resp_", r->id, "object", "response", "created_at",
                        (json_int_t)desc->created, "model", desc->model_name, "background", false, "error",
                        "truncation", "disabled", "service_tier", "default", "tools");
    json_t *members = json_loads(defaults, 0, NULL), *value = NULL;
    bool fine = json_object_set_new(members, "temperature", short_number(sampling->temperature)) == 0 &&
                json_object_set_new(members, "top_p", short_number(sampling->top_p ? sampling->top_p : 1)) == 0;
    const char *name = NULL;
    json_object_foreach(members, name, value) {
        json_t *given = member(t->original, name);
        fine = fine && json_object_set(r->echo, name, given ? given : value) == 0;
    }
    json_decref(members);
    return fine || FAIL_MEMORY(&t->error->cause);
}

static bool check_echo(const response *r, api_error *error) {
    return json_dumpb(r->echo, NULL, 0, JSON_COMPACT) <= MOST_ECHO_MIB * MIB ||
           REFUSE(error, NULL, GNL_ERROR_LIMIT,
                  "the instructions, tools, format and metadata are over %d MiB together; shorten them", MOST_ECHO_MIB);
}

// These need what OpenAI stores or runs.
static bool check_supported(translation *t) {
    static const char *const unsupported[] = {"background", "conversation", "prompt"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        const json_t *value = translation_take(t, unsupported[i]);
        if (value && !json_is_false(value))
            return refuse_member(unsupported[i], t->error);
    }
    if (member_is(t->body, "truncation", "disabled"))
        translation_drop(t, " truncation ");
    translation_drop(t, " max_tool_calls client_metadata ");
    return true;
}

static bool set_text(translation *t, const json_t *settings) {
    json_t *format = member(settings, "format");
    if (member(settings, "verbosity") && !member_is(settings, "verbosity", "medium"))
        translation_ignore(t, "text", "verbosity");
    if (member_is(format, "type", "json_schema") && member(format, "schema"))
        translation_set(t, t->body, "response_format",
                        json_pack("{ss sO}", "type", "json_schema", "json_schema", format));
    else if (member_is(format, "type", "json_object"))
        translation_set(t, t->body, "response_format", json_incref(format));
    else if ((format && !member_is(format, "type", "text")) || (settings && !json_is_object(settings)))
        return REFUSE(t->error, "text.format", GNL_ERROR_ARGUMENT,
                      "\"text.format\" must be {\"type\": \"text\"}, {\"type\": \"json_object\"} or "
                      "{\"type\": \"json_schema\", \"name\": ..., \"schema\": ...}");
    return true;
}

static bool set_reasoning(response *r, translation *t, const json_t *reasoning) {
    translation_set_effort(t, member(reasoning, "effort"));
    r->as_summary = member(reasoning, "summary") && !member_is(reasoning, "summary", "none");
    return !reasoning || json_is_object(reasoning) ||
           REFUSE(t->error, "reasoning", GNL_ERROR_ARGUMENT,
                  "\"reasoning\" must be an object, such as {\"effort\": \"low\"}");
}

static void set_included(response *r, translation *t, const json_t *included) {
    bool logprobs = json_number_value(member(t->body, "top_logprobs")) > 0;
    for (size_t i = 0; i < json_array_size(included); i++) {
        span name = string_span(json_array_get(included, i));
        logprobs |= span_is(name, "message.output_text.logprobs");
        r->as_encrypted |= span_is(name, "reasoning.encrypted_content");
    }
    if (logprobs)
        translation_set(t, t->body, "logprobs", json_true());
}

// Instructions hold for one response, so they are no part of what is kept.
static bool keep_and_instruct(response *r, translation *t, json_t *instructions) {
    bool is_kept = true;
    if (!member_flag(t->body, "store", &is_kept, t->error))
        return false;
    if (is_kept)
        json_append_exact(&r->history, t->messages);
    if (instructions && !json_is_string(instructions))
        return REFUSE(t->error, "instructions", GNL_ERROR_ARGUMENT, "\"instructions\" must be a string");
    if (json_string_length(instructions))
        t->out_of_memory |=
            json_array_insert_new(t->messages, 0, json_pack("{ss sO}", "role", "system", "content", instructions)) != 0;
    t->out_of_memory |= r->history.failed;
    return json_array_size(t->messages) || t->out_of_memory ||
           REFUSE(t->error, "input", GNL_ERROR_ARGUMENT,
                  "the request has no \"input\"; give a string or a list of items");
}

bool response_translate(response *r, translation *t, const gnl_model *model, const protocol_desc *desc) {
    static const member_name names[] = {{"messages", "input"},
                                        {"max_tokens", "max_output_tokens"},
                                        {"response_format", "text.format"},
                                        {"reasoning_effort", "reasoning.effort"},
                                        {0}};
    t->names = names;
    t->schema_name = "text.format.schema";
    snprintf(r->id, sizeof r->id, "%016" PRIx64, desc->random);
    r->callees = json_object();
    // Agents hand each other a history that ends with a reply, and want a new one.
    if (!member(t->body, "continue_final_message") && !member(t->body, "add_generation_prompt"))
        translation_set(t, t->body, "add_generation_prompt", json_true());
    set_included(r, t, translation_take(t, "include"));
    return make_echo(r, t, &model->info.sampling, desc) && check_supported(t) &&
           response_add_tools(r, t, translation_take(t, "tools")) && response_add_input(r, t, desc) &&
           keep_and_instruct(r, t, translation_take(t, "instructions")) &&
           response_set_tool_choice(t, translation_take(t, "tool_choice")) &&
           set_text(t, translation_take(t, "text")) && set_reasoning(r, t, translation_take(t, "reasoning")) &&
           check_echo(r, t->error);
}
