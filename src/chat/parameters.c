#include "chat/parameters.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

#define BAD_REQUEST(error, ...) FAIL(error, GNL_ERROR_ARGUMENT, __VA_ARGS__)

// Lists of names, each between spaces.
static const char read_here[] = " temperature top_k top_p min_p repeat_penalty seed max_tokens max_completion_tokens "
                                "stop stream stream_options ignore_eos cache_prompt ";
static const char read_for_chat[] = " messages documents add_generation_prompt chat_template_kwargs reasoning_effort ";
static const char without_effect[] = " model user metadata store service_tier safety_identifier prompt_cache_key "
                                     "parallel_tool_calls ";

// Unsupported, but many clients always send them, with a value that asks for nothing.
static const struct {
    const char *name, *harmless; // JSON values
} neutral[] = {
    {"n", "[1]"},
    {"best_of", "[1]"},
    {"frequency_penalty", "[0]"},
    {"presence_penalty", "[0]"},
    {"logit_bias", "[{}]"},
    {"logprobs", "[false]"},
    {"top_logprobs", "[0]"},
    {"echo", "[false]"},
    {"suffix", "[\"\"]"},
    {"tools", "[[]]"},
    {"tool_choice", "[\"none\",\"auto\"]"},
    {"response_format", "[{\"type\":\"text\"}]"},
    {"modalities", "[[\"text\"]]"},
};

// Absent and null mean the same in a request.
static json_t *member(const json_t *object, const char *key) {
    json_t *found = json_object_get(object, key);
    return json_is_null(found) ? NULL : found;
}

static bool is_listed(const char *list, const char *name) {
    for (list++; *list; list += strcspn(list, " ") + 1)
        if (span_is((span){list, strcspn(list, " ")}, name))
            return true;
    return false;
}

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

static bool check_name(const char *name, const json_t *value, bool chat, gnl_error *error) {
    if (json_is_null(value) || is_listed(read_here, name) || is_listed(without_effect, name) ||
        is_listed(chat ? read_for_chat : " prompt ", name))
        return true;
    for (size_t i = 0; i < COUNT_OF(neutral); i++)
        if (strcmp(neutral[i].name, name) == 0 && is_among(neutral[i].harmless, value))
            return true;
    return FAIL(error, GNL_ERROR_UNSUPPORTED, "the request's \"%.80s\" is not supported; leave it out", name);
}

static bool read_number(const json_t *body, const char *name, double most, float *number, gnl_error *error) {
    const json_t *value = member(body, name);
    if (!value)
        return true;
    if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) > most)
        return BAD_REQUEST(error, "\"%s\" must be a number from 0 to %g", name, most);
    *number = (float)json_number_value(value);
    return true;
}

static bool read_count(const json_t *body, const char *name, uint32_t least, uint32_t *count, gnl_error *error) {
    const json_t *value = member(body, name);
    double number = json_number_value(value);
    if (!value)
        return true;
    if (!json_is_number(value) || number < least || number != floor(number))
        return BAD_REQUEST(error, "\"%s\" must be a whole number of at least %u", name, least);
    *count = (uint32_t)fmin(number, INT32_MAX);
    return true;
}

static bool read_flag(const json_t *body, const char *name, bool *flag, gnl_error *error) {
    const json_t *value = member(body, name);
    if (value && !json_is_boolean(value))
        return BAD_REQUEST(error, "\"%s\" must be true or false", name);
    *flag = value ? json_is_true(value) : *flag;
    return true;
}

static bool read_sampling(gnl_sampling *sampling, const json_t *body, gnl_error *error) {
    const json_t *seed = member(body, "seed"), *top_p = member(body, "top_p");
    if (seed && !json_is_integer(seed))
        return BAD_REQUEST(error, "\"seed\" must be a whole number");
    sampling->seed = seed ? (uint64_t)json_integer_value(seed) : sampling->seed;
    if (!read_number(body, "temperature", 1000, &sampling->temperature, error) ||
        !read_count(body, "top_k", 0, &sampling->top_k, error) ||
        !read_number(body, "top_p", 1, &sampling->top_p, error) ||
        !read_number(body, "min_p", 1, &sampling->min_p, error) ||
        !read_number(body, "repeat_penalty", 1000, &sampling->repeat_penalty, error))
        return false;
    // To OpenAI a top_p of 0 keeps the likeliest token alone, where in gnl_sampling it keeps all.
    if (top_p && sampling->top_p == 0)
        sampling->top_k = 1;
    return true;
}

static bool read_stops(parameters *read, const json_t *stop, gnl_error *error) {
    size_t count = json_is_array(stop) ? json_array_size(stop) : stop != NULL;
    if (count > PARAMETERS_MAX_STOPS)
        return FAIL(error, GNL_ERROR_LIMIT, "\"stop\" has %zu strings; give at most %d", count, PARAMETERS_MAX_STOPS);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(stop) ? json_array_get(stop, i) : stop;
        const char *string = json_string_value(item);
        if (!string || strlen(string) != json_string_length(item))
            return BAD_REQUEST(error, "\"stop\" must be a string or a list of strings, with no NUL characters");
        if (*string)
            read->stop[read->stop_count++] = string;
    }
    return true;
}

bool parameters_read(parameters *read, const json_t *body, bool chat, gnl_sampling defaults, gnl_error *error) {
    *read = (parameters){.sampling = defaults, .cache_prompt = true};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)body, name, value) {
        if (!check_name(name, value, chat, error))
            return false;
    }
    const json_t *options = member(body, "stream_options");
    if (options && !json_is_object(options))
        return BAD_REQUEST(error, "\"stream_options\" must be an object");
    return read_sampling(&read->sampling, body, error) && read_stops(read, member(body, "stop"), error) &&
           read_count(body, "max_tokens", 1, &read->max_tokens, error) &&
           read_count(body, "max_completion_tokens", 1, &read->max_tokens, error) &&
           read_flag(body, "stream", &read->stream, error) &&
           read_flag(options, "include_usage", &read->include_usage, error) &&
           read_flag(body, "ignore_eos", &read->ignore_end, error) &&
           read_flag(body, "cache_prompt", &read->cache_prompt, error);
}
