// Parses JSON as clients write it, which is a little more than jansson takes.
#pragma once

#include "base/text.h"

#include <jansson.h>

// The JSON of a request, within the limit of size. Half a surrogate pair becomes U+FFFD, and an integer beyond 64 bits
// a double.
bool chat_request_parse(json_t **body, const char *source, gnl_error *error);
// The same for a schema, which errors call `name`.
bool chat_schema_parse(json_t **schema, const char *source, const char *name, gnl_error *error);
// A call's arguments. NULL unless they are an object that keeps every digit.
json_t *chat_arguments_parse(span source);
