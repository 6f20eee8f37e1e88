// Pictures for run and chat.
#pragma once

#include "gunnel.h"

// Decodes the file at once, so that a fault shows before any slow work.
// Release the picture's `data` with free.
bool picture_load(const char *path, bool low_detail, gnl_picture *picture, gnl_error *error);
// As gnl_chat_tokens. With pictures, the tokens have only their count, and `most_tokens` is as in gnl_chat_length.
bool pictures_measure_prompt(const gnl_model *model, const gnl_chat_desc *chat, uint32_t most_tokens,
                             gnl_tokens *tokens, gnl_error *error);
bool chat_has_pictures(const gnl_chat_desc *chat);
