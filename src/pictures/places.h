// Renders a conversation, and finds where its pictures go in the prompt.
#pragma once

#include "chat/request.h"
#include "pictures/list.h"

// Bytes of the prompt that stand for a picture.
typedef struct picture_place {
    size_t start, end;
    size_t picture;
} picture_place;

// The list was taken from `extras->parsed`. Fills a place for each picture, in the prompt's order. Only the template
// can write the `placeholder`: where a message spells it, it stays text.
bool places_render(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                   const picture_list *list, const char *placeholder, flagged_text *prompt, picture_place *places,
                   gnl_error *error);
