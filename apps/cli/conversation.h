// The messages of a chat, kept within a context.
#pragma once

#include "gunnel.h"

// Zero is empty. An optional system message comes first; then user and assistant take turns.
typedef struct conversation {
    gnl_message *messages; // their texts and pictures are owned
    size_t count, capacity;
    gnl_picture *waiting; // for the next message
    size_t waiting_count, waiting_capacity;
    const char *chat_template; // borrowed; NULL is the model's own
    gnl_thinking thinking;
} conversation;

// `role` is borrowed and the texts are copied. `reasoning` may be NULL.
bool conversation_add(conversation *talk, const char *role, const char *content, const char *reasoning,
                      gnl_error *error);
// The next message gets the picture, and its data is taken over even if this fails.
bool conversation_attach(conversation *talk, gnl_picture picture, gnl_error *error);
// Valid until the conversation changes.
gnl_chat_desc conversation_chat(const conversation *talk);
void conversation_remove_last(conversation *talk);
// Forgets all but the system message.
void conversation_clear(conversation *talk);
void conversation_free(conversation *talk);

// The prompt for a reply to the last message. When it leaves under `room` tokens of `context` free, the oldest turns
// are forgotten, and counted in `dropped`. When the last message does not fit even alone, nothing is forgotten and
// the error is GNL_ERROR_LIMIT.
bool conversation_prompt(conversation *talk, const gnl_model *model, uint32_t context, uint32_t room,
                         gnl_tokens *prompt, size_t *dropped, gnl_error *error);
