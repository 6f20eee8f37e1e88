// A failure in OpenAI's shape.
#pragma once

#include "engine/api_error.h"

#include <jansson.h>

// 400 when the request is at fault, 503 when the device failed or memory ran out, and otherwise 500.
unsigned api_error_status(const api_error *error);
// {"error": {"message", "type", "param", "code"}}, whose type suits `http_status`. NULL when memory ran out.
json_t *api_error_json(const api_error *error, unsigned http_status);
