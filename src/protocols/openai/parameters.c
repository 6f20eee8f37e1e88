#include "protocols/openai/parameters.h"

#include "base/text.h"
#include "protocols/members.h"

#include <math.h>
#include <stdlib.h>

// Clients of llama.cpp and vLLM send -1 for a random seed, and for no limit.
static bool is_minus_one(const json_t *body, const char *name) {
    return json_number_value(member(body, name)) == -1;
}

static bool read_limit(const json_t *body, const char *name, uint32_t least, uint32_t *limit, api_error *error) {
    if (!is_minus_one(body, name))
        return member_count(body, name, least, INT32_MAX, limit, error);
    *limit = 0;
    return true;
}

static bool read_sampling(parameters *read, const json_t *body, api_error *error) {
    gnl_sampling *sampling = &read->sampling;
    const json_t *seed = member(body, "seed");
    double large = json_real_value(seed); // an unsigned one of 64 bits may have become a double
    if (seed && (!json_is_number(seed) || large != floor(large)))
        return REFUSE(error, "seed", GNL_ERROR_ARGUMENT, "\"seed\" must be a whole number");
    if (seed && !is_minus_one(body, "seed"))
        sampling->seed = json_is_real(seed) ? (uint64_t)fmod(fabs(large), 0x1p64) : (uint64_t)json_integer_value(seed);
    if (!member_number(body, "temperature", 0, 1000, &sampling->temperature, error) ||
        !read_limit(body, "top_k", 0, &sampling->top_k, error) ||
        !member_number(body, "top_p", 0, 1, &sampling->top_p, error) ||
        !member_number(body, "min_p", 0, 1, &sampling->min_p, error) ||
        !member_number(body, "repeat_penalty", 0, 1000, &sampling->repeat_penalty, error) ||
        !member_number(body, "presence_penalty", -2, 2, &read->desc.presence_penalty, error) ||
        !member_number(body, "frequency_penalty", -2, 2, &read->desc.frequency_penalty, error))
        return false;
    // To OpenAI a top_p of 0 keeps the likeliest token alone, where in gnl_sampling it keeps all.
    if (member(body, "top_p") && sampling->top_p == 0)
        sampling->top_k = 1;
    return true;
}

// Only one spelling of a number, so that no token is named twice.
static bool is_token_id(const char *key, uint32_t vocabulary) {
    size_t digits = strspn(key, "0123456789");
    return digits && digits < 10 && !key[digits] && (key[0] != '0' || digits == 1) &&
           strtoul(key, NULL, 10) < vocabulary;
}

static bool read_biases(parameters *read, json_t *biases, uint32_t vocabulary, api_error *error) {
    if (!biases)
        return true;
    read->biases = calloc(json_object_size(biases) + 1, sizeof *read->biases);
    read->desc.biases = read->biases;
    if (!read->biases)
        return FAIL_MEMORY(&error->cause);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(biases, key, value) {
        double bias = json_number_value(value);
        if (is_token_id(key, vocabulary) && json_is_number(value) && bias >= -100 && bias <= 100)
            read->biases[read->desc.bias_count++] = (gnl_bias){(int32_t)strtoul(key, NULL, 10), (float)bias};
    }
    return (json_is_object(biases) && read->desc.bias_count == json_object_size(biases)) ||
           REFUSE(error, "logit_bias", GNL_ERROR_ARGUMENT,
                  "\"logit_bias\" must be an object from token ids (0 to %u) to numbers from -100 to 100",
                  vocabulary - 1);
}

static bool read_stops(parameters *read, const json_t *stop, api_error *error) {
    size_t count = json_is_array(stop) ? json_array_size(stop) : stop != NULL;
    if (count > PARAMETERS_MAX_STOPS)
        return REFUSE(error, "stop", GNL_ERROR_LIMIT, "\"stop\" has %zu strings; give at most %d", count,
                      PARAMETERS_MAX_STOPS);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(stop) ? json_array_get(stop, i) : stop;
        const char *string = json_string_value(item);
        if (!string || strlen(string) != json_string_length(item))
            return REFUSE(error, "stop", GNL_ERROR_ARGUMENT,
                          "\"stop\" must be a string or a list of strings, with no NUL characters");
        if (*string)
            read->stop[read->desc.stop_count++] = string;
    }
    return true;
}

static bool read_logprobs(parameters *read, const json_t *body, bool chat, api_error *error) {
    if (!chat) {
        read->desc.logprobs = member(body, "logprobs") && !json_is_false(member(body, "logprobs"));
        return !read->desc.logprobs ||
               member_count(body, "logprobs", 0, GNL_MAX_TOP_LOGPROBS, &read->desc.top_logprobs, error);
    }
    return member_flag(body, "logprobs", &read->desc.logprobs, error) &&
           member_count(body, "top_logprobs", 0, GNL_MAX_TOP_LOGPROBS, &read->desc.top_logprobs, error) &&
           (read->desc.logprobs || !read->desc.top_logprobs ||
            REFUSE(error, "top_logprobs", GNL_ERROR_ARGUMENT, "\"top_logprobs\" needs \"logprobs\"; set that to true"));
}

// A cache hit shows that somebody sent the same prompt. So the people whom a client names share none with each other.
static bool read_caching(parameters *read, const json_t *body, api_error *error) {
    bool cache_prompt = true;
    if (!member_flag(body, "cache_prompt", &cache_prompt, error))
        return false;
    read->desc.no_cache = !cache_prompt;
    json_t *scope =
        json_pack("[O? O? O?]", member(body, "cache_salt"), member(body, "user"), member(body, "safety_identifier"));
    char *spelled = json_dumps(scope, JSON_COMPACT);
    json_decref(scope);
    if (!spelled)
        return FAIL_MEMORY(&error->cause);
    read->desc.cache_scope = span_hash(span_of(spelled));
    free(spelled);
    return true;
}

static bool read_format(parameters *read, const json_t *format, api_error *error) {
    if (!format || member_is(format, "type", "text"))
        return true;
    // Clients of llama.cpp put the schema beside the type.
    const json_t *holder = member(format, "json_schema") ? member(format, "json_schema") : format;
    read->desc.json = true;
    read->schema = member(holder, "schema");
    read->strict = json_is_true(member(holder, "strict"));
    bool has_its_schema = read->schema || (holder == format && member_is(format, "type", "json_object"));
    return (has_its_schema && (member_is(format, "type", "json_object") || member_is(format, "type", "json_schema"))) ||
           REFUSE(error, "response_format", GNL_ERROR_ARGUMENT,
                  "\"response_format\" must be {\"type\": \"text\"}, {\"type\": \"json_object\"} or "
                  "{\"type\": \"json_schema\", \"json_schema\": {\"schema\": ...}}");
}

// `item` is such as {"type": "function", "function": {"name": "f"}}.
static void allow_tool(parameters *read, const json_t *item) {
    read->allowed_tools[read->desc.allowed_tool_count++] = json_string_value(member(member(item, "function"), "name"));
}

static bool allow_tools(parameters *read, const json_t *list, api_error *error) {
    if (json_array_size(list) > TOOLS_MAX)
        return REFUSE(error, "tool_choice", GNL_ERROR_LIMIT, "\"tool_choice\" may name at most %d tools", TOOLS_MAX);
    read->desc.allowed_tools = read->allowed_tools;
    for (size_t i = 0; i < json_array_size(list); i++)
        allow_tool(read, json_array_get(list, i));
    return true;
}

static bool read_tool_choice(parameters *read, const json_t *body, api_error *error) {
    gnl_reply_desc *desc = &read->desc;
    const json_t *chosen = member(body, "tool_choice"), *allowed = member(chosen, "allowed_tools");
    bool parallel = true, named = member_is(chosen, "type", "function");
    if (!member_flag(body, "parallel_tool_calls", &parallel, error))
        return false;
    desc->single_call = named || !parallel;
    if (member_is(body, "tool_choice", "none"))
        desc->tool_choice = GNL_TOOLS_NONE;
    if (named || member_is(body, "tool_choice", "required") || member_is(allowed, "mode", "required"))
        desc->tool_choice = GNL_TOOLS_REQUIRED;
    if (named) {
        desc->allowed_tools = read->allowed_tools;
        allow_tool(read, chosen);
        return true;
    }
    if (json_is_array(member(allowed, "tools")) && (desc->tool_choice || member_is(allowed, "mode", "auto")))
        return allow_tools(read, member(allowed, "tools"), error);
    return !chosen || member_is(body, "tool_choice", "auto") || (json_is_string(chosen) && desc->tool_choice) ||
           REFUSE(error, "tool_choice", GNL_ERROR_ARGUMENT,
                  "\"tool_choice\" must be \"none\", \"auto\", \"required\", or "
                  "{\"type\": \"function\", \"function\": {\"name\": ...}}");
}

bool parameters_read(parameters *read, const json_t *body, bool chat, const gnl_model_info *model, uint64_t seed,
                     api_error *error) {
    *read = (parameters){.desc = {.choices = 1, .sampling = &read->sampling, .stop = read->stop, .raw_text = !chat},
                         .sampling = model->sampling};
    read->sampling.seed = seed;
    const json_t *options = member(body, "stream_options");
    if (options && !json_is_object(options))
        return REFUSE(error, "stream_options", GNL_ERROR_ARGUMENT, "\"stream_options\" must be an object");
    return read_sampling(read, body, error) && read_stops(read, member(body, "stop"), error) &&
           read_biases(read, member(body, "logit_bias"), model->vocabulary, error) &&
           read_logprobs(read, body, chat, error) && read_limit(body, "n_predict", 1, &read->desc.max_tokens, error) &&
           read_limit(body, "max_tokens", 1, &read->desc.max_tokens, error) &&
           read_limit(body, "max_completion_tokens", 1, &read->desc.max_tokens, error) &&
           member_count(body, "n", 1, GNL_MAX_CHOICES, &read->desc.choices, error) &&
           member_flag(body, "stream", &read->stream, error) &&
           member_flag(options, "include_usage", &(bool){false}, error) &&
           member_flag(body, "ignore_eos", &read->desc.ignore_end, error) && read_caching(read, body, error) &&
           read_format(read, member(body, "response_format"), error) && read_tool_choice(read, body, error);
}
