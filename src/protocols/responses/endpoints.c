#include "protocols/openai/errors.h"
#include "protocols/registry.h"
#include "protocols/responses/responses.h"

// The specification has the members at the top, and OpenAI's own clients look for them under "error".
static json_t *error_event(const api_error *error, unsigned http_status, size_t chunks_sent) {
    json_t *event = api_error_json(error, http_status);
    if (json_object_update(event, member(event, "error")) == 0 &&
        json_object_update_new(event,
                               json_pack("{ss sI}", "type", "error", "sequence_number", (json_int_t)chunks_sent)) == 0)
        return event;
    json_decref(event);
    return NULL;
}

static const endpoint endpoints[] = {
    {"/v1/responses", &responses_protocol, &responses_create, .needs = NEEDS_TEXT},
    {"/v1/responses/input_tokens", &responses_protocol, &responses_count_tokens, .needs = NEEDS_TEXT},
    {0},
};

const protocol responses_protocol = {
    .endpoints = endpoints, .framing = FRAMING_NAMED_EVENTS, .error_body = api_error_json, .error_chunk = error_event};
