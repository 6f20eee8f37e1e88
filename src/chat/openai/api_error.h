// A failure, with what OpenAI's error shape tells beyond its message.
#pragma once

#include "base/error.h"

#include <jansson.h>

// Start it at zero. Pass `&error.cause` to functions that take a gnl_error.
typedef struct api_error {
    gnl_error cause;
    char param[64];   // the request's member that is at fault; may be empty
    const char *code; // static, such as "context_length_exceeded"; may be NULL
} api_error;

// Notes the member and the code, either of which may be NULL. Returns false.
bool api_error_blame(api_error *error, const char *param, const char *code);

// For `return REFUSE(error, "stop", status, "cause; remedy");`.
#define REFUSE(error, param, ...) (error_set(&(error)->cause, __VA_ARGS__), api_error_blame(error, param, NULL), false)

// 400 when the request is at fault, 503 when the device failed or memory ran out, and otherwise 500.
unsigned api_error_status(const api_error *error);
// {"error": {"message", "type", "param", "code"}}, whose type suits `http_status`. NULL when memory ran out.
json_t *api_error_json(const api_error *error, unsigned http_status);
