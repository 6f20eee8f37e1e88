// A request for completions: completion_request.c reads it, and completion_reply.c writes its reply.
#pragma once

#include "protocols/openai/openai.h"

// What has come of a choice since its last chunk, or without a stream, all of it.
typedef struct choice_news {
    text content, reasoning;
    json_t *calls;  // items of "tool_calls"; NULL when there are none
    text arguments; // of the last of those
    json_t *logprobs;
    size_t characters; // of all its tokens so far
    gnl_finish finish;
    bool announced;
} choice_news;

typedef struct completion {
    protocol_request base;
    bool chat, logprobs, include_usage;
    json_t *envelope; // the members that every chunk repeats
    choice_news choices[GNL_MAX_CHOICES];
} completion;

typedef struct completion_body {
    json_t *json; // is changed
    bool chat;
    const char *schema_name; // static, for errors
    bool only_counts;        // as in request_extras
} completion_body;

// Does the work of a codec's `read`, for a request in this form or one that was translated to it.
bool completion_prepare(protocol_request *request, gnl_engine *engine, const completion_body *given,
                        const protocol_desc *desc, api_error *error);
// Set `chat` first.
bool completion_read(completion *c, gnl_engine *engine, const protocol_desc *desc, api_error *error);
