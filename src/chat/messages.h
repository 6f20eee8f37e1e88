// Messages in the form that chat templates read: objects with a role, and perhaps content, reasoning and tool calls.
#pragma once

#include "base/json_values.h"

// Brings every spelling that clients use to that form, in place. `source` is the template's.
bool messages_normalize(json_t *messages, const char *source, gnl_error *error);

// "system", "developer", "user", "assistant" and "tool", then NULL.
extern const char *const standard_roles[];
bool has_standard_role(const json_t *message);

static inline bool has_role(const json_t *message, const char *role) {
    return member_is(message, "role", role);
}

static inline bool has_calls(const json_t *message) {
    return json_array_size(member(message, "tool_calls")) > 0;
}

// Content that is absent, an empty string and a list of empty texts are all nothing.
bool has_content(const json_t *message);
// Whether content is a list of parts that are all text.
bool is_text_parts(const json_t *content);
// Pictures and the like cannot become part of a string.
static inline bool is_textual(const json_t *message) {
    return !json_is_array(member(message, "content")) || is_text_parts(member(message, "content"));
}

// Appends any value as JSON.
void content_append_json(text *out, const json_t *value);
// Appends a string, text parts with a newline between each two, or any other value as JSON.
void content_append(text *out, const json_t *content);

// What holds a call's name and arguments.
static inline json_t *function_of(json_t *call) {
    return json_is_object(member(call, "function")) ? member(call, "function") : call;
}

#define CALL_ID_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
enum { SHORT_ID_LENGTH = 9 };

typedef struct call_id {
    char text[32];
} call_id;

// The same bytes give the same id. Mistral's models know only short ones, of nine letters and digits.
call_id call_id_from(span bytes, bool is_short);
bool is_short_id(span id);
