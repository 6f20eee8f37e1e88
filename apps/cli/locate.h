// From the MODEL argument to files on disk.
#pragma once

#include "gunnel/text.h"
#include "hub/hub.h"

typedef enum model_need { NEED_TOKENIZER, NEED_WEIGHTS, NEED_NEWEST } model_need;

// Downloads the model if it must, unless its headers show that it cannot run. Release the path with free.
char *locate_model(const char *model, model_need need, gnl_error *error);
// The same, with the caller's own `preview` of hub_options, or none.
char *locate_previewed(const char *model, model_need need, hub_preview *preview, void *user, gnl_error *error);
gnl_tokenizer *locate_tokenizer(const char *model, gnl_error *error);
// Makes the checks of loading that need no GPU and no weights.
bool check_model_runs(const checkpoint *headers, gnl_error *error);
