// From the MODEL argument to files on disk.
#pragma once

#include "gunnel.h"
#include "hub/hub.h"

typedef enum model_need { NEED_TOKENIZER, NEED_WEIGHTS, NEED_NEWEST, NEED_NEWEST_ANYWAY } model_need;

// Downloads the model if it must, unless its headers show that it cannot run. Release the path with free.
char *locate_model(const char *model, model_need need, gnl_error *error);
// The same, and with `pictures` also what lets the model see.
char *locate_seeing_model(const char *model, model_need need, bool pictures, gnl_error *error);
// The same for its weights, with the caller's own `preview` of hub_options.
char *locate_previewed(const char *model, hub_preview *preview, void *user, gnl_error *error);
gnl_tokenizer *locate_tokenizer(const char *model, gnl_error *error);
