// From a conversation that may have pictures to its tokens, and to the views that take some of their places.
#pragma once

#include "chat/request.h"
#include "pictures/layout.h"
#include "session/spans.h"

// Zero is empty. It owns the spans' pixels.
typedef struct prompt_views {
    encoded_span *spans;
    size_t count, capacity;
    size_t claimed; // of the allowance
} prompt_views;

typedef struct pictured_chat {
    const gnl_tokenizer *tokenizer;
    const gnl_chat_desc *chat; // its messages, if it has any, hold the pictures of `extras.parsed`
    chat_extras extras;        // `parsed` is the conversation
    size_t inserted;           // of its messages, these first ones are not the caller's
    uint32_t most_tokens;      // pictures of any size shrink to keep the prompt within this; 0 is no limit
    picture_style style;       // its `vision` is NULL for a model that cannot see
    gnl_error blindness;       // and this then says why
    uint32_t vocabulary;
} pictured_chat;

// The `most_tokens` that leave a reply its `max_tokens`, or an eighth of the context if that is less.
static inline uint32_t pictured_chat_room(uint32_t context, uint32_t max_tokens) {
    return context - (max_tokens && max_tokens < context / 8 ? max_tokens : context / 8);
}

// Fills in the last three members.
void pictured_chat_use_model(pictured_chat *asked, const gnl_model *model);
// As chat_tokens. Nothing is decoded when `views` is NULL, or when the prompt does not fit the budget's context. Free
// both results even if this fails.
bool pictured_chat_tokens(const pictured_chat *asked, gnl_tokens *tokens, prompt_views *views, gnl_error *error);
void prompt_views_free(prompt_views *views);
