#include "protocols/openai/parameter_names.h"

#include "base/numbers.h"
#include "chat/request_json.h"
#include "protocols/ignored.h"
#include "protocols/members.h"

// Lists of names, each between spaces.
#define FOR_BOTH                                                                                                       \
    " temperature top_k top_p min_p repeat_penalty presence_penalty frequency_penalty logit_bias seed max_tokens "     \
    "max_completion_tokens n_predict n stop stream stream_options ignore_eos cache_prompt logprobs response_format "   \
    "model user metadata store service_tier safety_identifier prediction prompt_cache_key prompt_cache_retention "     \
    "prompt_cache_options cache_salt parallel_tool_calls timings_per_token id_slot "
static const char for_text[] = FOR_BOTH "prompt ";
static const char for_chat[] = FOR_BOTH "messages documents add_generation_prompt continue_final_message "
                                        "chat_template_kwargs reasoning_effort top_logprobs tools tool_choice ";

// Another name for the very same parameter. Where a request has both, gunnel's counts.
static const struct {
    const char *other, *own;
} synonyms[] = {
    {"repetition_penalty", "repeat_penalty"},
    {"rep_pen", "repeat_penalty"},
    {"num_predict", "max_tokens"},
    {"max_new_tokens", "max_tokens"},
    {"max_output_tokens", "max_tokens"},
    {"stop_sequences", "stop"},
    {"random_seed", "seed"},
};

// What gunnel cannot do. Many clients always send these, with a value that asks for nothing.
static const struct {
    const char *names, *harmless; // JSON values
} unsupported[] = {
    {" best_of typical_p ", "[1]"},
    {" top_logprobs n_probs mirostat dry_multiplier xtc_probability dynatemp_range ", "[0]"},
    {" repeat_last_n ", "[64]"},
    {" echo ", "[false]"},
    {" suffix grammar guided_grammar guided_regex ", "[\"\"]"},
    {" tools functions guided_choice ", "[[]]"},
    {" structured_outputs ", "[{}]"},
    {" audio web_search_options ", "[]"},
    {" tool_choice function_call ", "[\"none\",\"auto\"]"},
    {" modalities ", "[[\"text\"]]"},
    {" verbosity ", "[\"medium\"]"},
    {" reasoning_format ", "[\"auto\",\"deepseek\"]"},
};

// ---- Other spellings. These return false when memory ran out. ----

// Puts `value`, which it takes over, in the place of the member `other`.
static bool respell(json_t *body, const char *other, json_t *holder, const char *own, json_t *value) {
    bool set = value && (member(holder, own) || json_object_set(holder, own, value) == 0);
    json_decref(value);
    json_object_del(body, other);
    return set;
}

// Ollama keeps its sampling apart.
static bool lift_options(json_t *body) {
    json_t *options = member(body, "options");
    if (!json_is_object(options))
        return true;
    json_incref(options);
    json_object_del(body, "options");
    bool lifted = json_object_update_missing(body, options) == 0;
    json_decref(options);
    return lifted;
}

// A switch or an effort, bare or in an object: {"effort": "low"}, {"enabled": false}, {"type": "disabled"}.
static bool respell_thinking(json_t *body, const char *name) {
    json_t *value = member(body, name);
    if (member_is(value, "type", "enabled") || member_is(value, "type", "disabled"))
        value = json_boolean(member_is(value, "type", "enabled"));
    else if (json_is_object(value))
        value = member(value, member(value, "effort") ? "effort" : "enabled");
    if (json_is_string(value) || json_is_false(value))
        return respell(body, name, body, "reasoning_effort",
                       json_is_false(value) ? json_string("none") : json_incref(value));
    if (!json_is_true(value))
        return true;
    if (!member(body, "chat_template_kwargs") && json_object_set_new(body, "chat_template_kwargs", json_object()))
        return false;
    json_t *variables = member(body, "chat_template_kwargs");
    if (member(body, "reasoning_effort") || !json_is_object(variables))
        return json_object_del(body, name) == 0;
    return respell(body, name, variables, "enable_thinking", value);
}

// A schema, perhaps as JSON in a string, or "json" for any object. An empty one asks for nothing.
static bool respell_schema(json_t *body, const char *name, json_t *value) {
    bool any_object = span_is(string_span(value), "json") || json_is_true(value);
    json_t *schema = json_is_string(value) ? chat_arguments_parse(string_span(value)) : json_incref(value);
    bool fine = true;
    if (any_object || json_object_size(schema))
        fine = respell(body, name, body, "response_format",
                       json_pack("{ss sO*}", "type", "json_object", "schema", any_object ? NULL : schema));
    json_decref(schema);
    return fine;
}

static bool respell_all(json_t *body, bool chat) {
    static const char *const thinking[] = {"think", "enable_thinking", "thinking", "reasoning"};
    static const char *const schemas[] = {"json_schema", "guided_json", "format"};
    bool fine = lift_options(body);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (member(body, synonyms[i].other))
            fine &=
                respell(body, synonyms[i].other, body, synonyms[i].own, json_incref(member(body, synonyms[i].other)));
    for (size_t i = 0; chat && i < COUNT_OF(thinking); i++)
        fine &= respell_thinking(body, thinking[i]);
    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        fine &= respell_schema(body, schemas[i], member(body, schemas[i]));
    const json_t *outputs = member(body, "structured_outputs");
    return respell_schema(body, "structured_outputs",
                          member(outputs, member(outputs, "json") ? "json" : "json_object")) &&
           fine;
}

// ---- What cannot be done ----

static bool is_among(const char *values, const json_t *value) {
    json_t *list = json_loads(values, 0, NULL);
    bool found = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        found |= json_is_number(item) && json_is_number(value) ? json_number_value(item) == json_number_value(value)
                                                               : json_equal(item, value) != 0;
    }
    json_decref(list);
    return found;
}

// NULL for a name that is not among them.
static const char *harmless_values(const char *name) {
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (name_is_listed(unsupported[i].names, name))
            return unsupported[i].harmless;
    return NULL;
}

// Removes those that ask for nothing.
static bool check_unsupported(json_t *body, const char *known, api_error *error) {
    text refused = {0};
    const char *name = NULL, *first = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(body, next, name, value) {
        const char *harmless = harmless_values(name);
        if (!harmless || json_is_null(value) || name_is_listed(known, name))
            continue;
        if (is_among(harmless, value)) {
            json_object_del(body, name);
            continue;
        }
        text_printf(&refused, "%s\"%s\"", first ? ", " : "", name);
        first = first ? first : name;
    }
    if (first) {
        bool several = strchr(text_string(&refused), ',') != NULL;
        error_set(&error->cause, GNL_ERROR_UNSUPPORTED, "the request's %s %s not supported; leave %s out",
                  text_string(&refused), several ? "are" : "is", several ? "them" : "it");
        api_error_blame(error, first, "unsupported_parameter");
    }
    text_free(&refused);
    return !first;
}

bool parameter_names_sort(json_t *body, bool chat, float default_penalty, text *ignored, api_error *error) {
    const char *known = chat ? for_chat : for_text;
    if (!respell_all(body, chat))
        return FAIL_MEMORY(&error->cause);
    // With no penalty, its window does not matter.
    const json_t *given = member(body, "repeat_penalty");
    double penalty = given ? json_number_value(given) : default_penalty;
    if (penalty == 0 || penalty == 1)
        json_object_del(body, "repeat_last_n");
    if (!check_unsupported(body, known, error))
        return false;
    ignored_collect(ignored, body, known);
    return !ignored->failed || FAIL_MEMORY(&error->cause);
}
