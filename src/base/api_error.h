// A failure, with what a protocol's error shape may tell beyond its message.
#pragma once

#include "base/error.h"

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

// For a public function, which tells only the cause. Returns `fine`.
bool api_error_pass(bool fine, const api_error *problem, gnl_error *error);
