#include "protocols/anthropic/anthropic.h"
#include "protocols/registry.h"

static const char *error_type(unsigned http_status) {
    switch (http_status) {
    case 401:
        return "authentication_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 413:
        return "request_too_large";
    case 429:
        return "rate_limit_error";
    case 503:
        return "overloaded_error";
    default:
        return http_status < 500 ? "invalid_request_error" : "api_error";
    }
}

// The shape has no code, so agents look for Anthropic's own words to learn that they must shorten their history.
static json_t *error_body(const api_error *error, unsigned http_status) {
    bool is_too_long = error->code && strcmp(error->code, "context_length_exceeded") == 0;
    return json_pack("{ss s{ss ss+}}", "type", "error", "error", "type", error_type(http_status), "message",
                     is_too_long ? "prompt is too long: " : "", error->cause.message);
}

static const endpoint endpoints[] = {
    {"/v1/messages", &anthropic_protocol, &anthropic_messages, .needs = NEEDS_TEXT},
    {"/v1/messages/count_tokens", &anthropic_protocol, &anthropic_count_tokens, .needs = NEEDS_TEXT},
    {0},
};

const protocol anthropic_protocol = {
    .prefix = "/v1/messages", .endpoints = endpoints, .framing = FRAMING_NAMED_EVENTS, .error_body = error_body};
