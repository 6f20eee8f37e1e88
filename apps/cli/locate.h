// From the MODEL argument to files on disk.
#pragma once

#include "gunnel/text.h"

typedef enum model_need { NEED_TOKENIZER, NEED_WEIGHTS, NEED_NEWEST } model_need;

// Downloads the model if it must. Release the path with free.
char *locate_model(const char *model, model_need need, gnl_error *error);
gnl_tokenizer *locate_tokenizer(const char *model, gnl_error *error);
