// Which file holds a GGUF model's picture encoder. Only the names can tell: another model's may fit it just as well.
#pragma once

#include <jansson.h>

// `model` and the `files`, a list of strings, are paths from one folder, with slashes. Returns one of those strings, or
// NULL.
const char *mmproj_choose(const char *model, const json_t *files);
