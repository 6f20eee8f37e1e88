#include "protocols/members.h"

#include "chat/request_json.h"
#include "models/model.h"
#include "tokenizer/tokenizer.h"

#include <math.h>
#include <stdlib.h>

bool refuse_member(const char *name, api_error *error) {
    error_set(&error->cause, GNL_ERROR_UNSUPPORTED, "the request's \"%.80s\" is not supported; leave it out", name);
    return api_error_blame(error, name, "unsupported_parameter");
}

bool members_parse(json_t **body, const char *source, api_error *error) {
    return chat_request_parse(body, source, &error->cause) &&
           (json_is_object(*body) || REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the request must be a JSON object"));
}

bool member_number(const json_t *body, const char *name, double least, double most, float *number, api_error *error) {
    const json_t *value = member(body, name);
    if (!value)
        return true;
    if (!json_is_number(value) || json_number_value(value) < least || json_number_value(value) > most)
        return REFUSE(error, name, GNL_ERROR_ARGUMENT, "\"%s\" must be a number from %g to %g", name, least, most);
    *number = (float)json_number_value(value);
    return true;
}

bool member_count(const json_t *body, const char *name, uint32_t least, uint32_t most, uint32_t *count,
                  api_error *error) {
    const json_t *value = member(body, name);
    double number = fmin(json_number_value(value), INT32_MAX);
    if (!value)
        return true;
    if (!json_is_number(value) || number < least || number != floor(number))
        return REFUSE(error, name, GNL_ERROR_ARGUMENT, "\"%s\" must be a whole number of at least %u", name, least);
    if (number > most)
        return REFUSE(error, name, GNL_ERROR_LIMIT, "\"%s\" may be at most %u; lower it", name, most);
    *count = (uint32_t)number;
    return true;
}

bool member_flag(const json_t *body, const char *name, bool *flag, api_error *error) {
    const json_t *value = member(body, name);
    if (value && !json_is_boolean(value))
        return REFUSE(error, name, GNL_ERROR_ARGUMENT, "\"%s\" must be true or false", name);
    *flag = value ? json_is_true(value) : *flag;
    return true;
}

static bool is_list_of_texts(const json_t *value) {
    return json_array_size(value) && !json_is_number(json_array_get(value, 0));
}

size_t member_text_count(const json_t *body, const char *name) {
    const json_t *value = member(body, name);
    return is_list_of_texts(value) ? json_array_size(value) : 1;
}

static bool read_ids(const json_t *list, const char *name, uint32_t vocabulary, gnl_tokens *tokens, gnl_error *error) {
    tokens->ids = calloc(json_array_size(list) + 1, sizeof *tokens->ids);
    if (!tokens->ids)
        return FAIL_MEMORY(error);
    while (json_is_integer(json_array_get(list, tokens->count))) {
        json_int_t id = json_integer_value(json_array_get(list, tokens->count));
        if (id < 0 || id >= vocabulary)
            return FAIL(error, GNL_ERROR_ARGUMENT, "token %lld is outside the model's vocabulary; use ids from 0 to %u",
                        (long long)id, vocabulary - 1);
        tokens->ids[tokens->count++] = (int32_t)id;
    }
    return (json_is_array(list) && tokens->count == json_array_size(list)) ||
           FAIL(error, GNL_ERROR_ARGUMENT, "\"%s\" must be a string or a list of token ids, or a list of those", name);
}

static const json_t *text_at(const json_t *body, const char *name, size_t index) {
    const json_t *value = member(body, name);
    return is_list_of_texts(value) ? json_array_get(value, index) : value;
}

bool member_text_is_ids(const json_t *body, const char *name, size_t index) {
    return json_is_number(json_array_get(text_at(body, name, index), 0));
}

bool member_text(const json_t *body, const char *name, size_t index, const gnl_model *model, unsigned flags,
                 token_budget budget, gnl_tokens *tokens, api_error *error) {
    return member_text_after((span){0}, body, name, index, model, flags, budget, tokens, error);
}

bool member_text_after(span prompt, const json_t *body, const char *name, size_t index, const gnl_model *model,
                       unsigned flags, token_budget budget, gnl_tokens *tokens, api_error *error) {
    const json_t *value = text_at(body, name, index);
    if (!(json_is_string(value)
              ? prompts_encode(model->tokenizer, prompt, string_span(value), flags, budget, tokens, &error->cause)
              : read_ids(value, name, model->info.vocabulary, tokens, &error->cause)))
        return api_error_blame(error, name, NULL);
    return tokens->count ||
           REFUSE(error, name, GNL_ERROR_ARGUMENT, "a text in \"%s\" is empty; give at least one token", name);
}
