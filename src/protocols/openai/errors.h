// A failure in OpenAI's shape.
#pragma once

#include "protocols/wire.h"

// {"error": {"message", "type", "param", "code"}}, whose type suits `http_status`. NULL when memory ran out.
json_t *api_error_json(const api_error *error, unsigned http_status);
