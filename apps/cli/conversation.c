#include "conversation.h"

#include "base/array.h"
#include "base/text.h"
#include "pictures.h"

#include <inttypes.h>
#include <stdlib.h>

static size_t first_turn(const conversation *talk) {
    return talk->count > 0 && strcmp(talk->messages[0].role, "system") == 0 ? 1 : 0;
}

static void free_pictures(const gnl_picture *pictures, size_t count) {
    for (size_t i = 0; i < count; i++)
        free((void *)pictures[i].data);
    free((void *)pictures);
}

// They belong to the caller from now on.
static void let_go_of_waiting(conversation *talk) {
    talk->waiting = NULL;
    talk->waiting_count = talk->waiting_capacity = 0;
}

static void remove_messages(conversation *talk, size_t first, size_t count) {
    if (count == 0)
        return;
    for (size_t i = first; i < first + count; i++) {
        free((void *)talk->messages[i].content);
        free((void *)talk->messages[i].reasoning);
        free_pictures(talk->messages[i].pictures, talk->messages[i].picture_count);
    }
    talk->count -= count;
    memmove(talk->messages + first, talk->messages + first + count, (talk->count - first) * sizeof *talk->messages);
}

bool conversation_add(conversation *talk, const char *role, const char *content, const char *reasoning,
                      gnl_error *error) {
    text copy = {0}, thoughts = {0};
    text_add(&copy, content);
    if (reasoning)
        text_add(&thoughts, reasoning);
    if (copy.failed || thoughts.failed || !ARRAY_RESERVE(talk->messages, talk->capacity, talk->count + 1)) {
        text_free(&copy);
        text_free(&thoughts);
        return FAIL_MEMORY(error);
    }
    talk->messages[talk->count++] = (gnl_message){.role = role,
                                                  .content = copy.data,
                                                  .reasoning = thoughts.data,
                                                  .pictures = talk->waiting,
                                                  .picture_count = talk->waiting_count};
    let_go_of_waiting(talk);
    return true;
}

bool conversation_attach(conversation *talk, gnl_picture picture, gnl_error *error) {
    if (!ARRAY_RESERVE(talk->waiting, talk->waiting_capacity, talk->waiting_count + 1)) {
        free((void *)picture.data);
        return FAIL_MEMORY(error);
    }
    talk->waiting[talk->waiting_count++] = picture;
    return true;
}

gnl_chat_desc conversation_chat(const conversation *talk) {
    return (gnl_chat_desc){.messages = talk->messages,
                           .message_count = talk->count,
                           .chat_template = talk->chat_template,
                           .thinking = talk->thinking};
}

void conversation_remove_last(conversation *talk) {
    remove_messages(talk, talk->count - 1, 1);
}

void conversation_clear(conversation *talk) {
    remove_messages(talk, first_turn(talk), talk->count - first_turn(talk));
    free_pictures(talk->waiting, talk->waiting_count);
    let_go_of_waiting(talk);
}

void conversation_free(conversation *talk) {
    conversation_clear(talk);
    remove_messages(talk, 0, talk->count);
    free(talk->messages);
    *talk = (conversation){0};
}

// Replaces `prompt` with the tokens of the conversation, less its `skipped` oldest turns.
static bool render(const conversation *talk, const gnl_model *model, size_t skipped, uint32_t most_tokens,
                   gnl_tokens *prompt, gnl_error *error) {
    gnl_free(prompt->ids);
    *prompt = (gnl_tokens){0};
    size_t count = talk->count - 2 * skipped;
    gnl_message *kept = calloc(count, sizeof *kept);
    if (!kept)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        kept[i] = talk->messages[i < first_turn(talk) ? i : i + 2 * skipped];
    const gnl_chat_desc chat = {
        .messages = kept, .message_count = count, .chat_template = talk->chat_template, .thinking = talk->thinking};
    bool done = pictures_measure_prompt(model, &chat, most_tokens, prompt, error);
    free(kept);
    return done;
}

bool conversation_prompt(conversation *talk, const gnl_model *model, uint32_t context, uint32_t room,
                         gnl_tokens *prompt, size_t *dropped, gnl_error *error) {
    *dropped = 0;
    if (!render(talk, model, 0, context - room, prompt, error))
        return false;
    if (prompt->count + room <= context && prompt->count < context)
        return true;

    // Forgetting a turn voids the cache after it, so free half the context at once and not a little every turn.
    size_t turns = (talk->count - first_turn(talk)) / 2;
    size_t skipped = 0;
    while (skipped < turns && prompt->count > context / 2)
        if (!render(talk, model, ++skipped, context - room, prompt, error))
            return false;
    if (prompt->count >= context)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "this message makes a prompt of %zu tokens, which leaves no room for a reply in a context of "
                    "%" PRIu32 "; shorten it or raise -c",
                    prompt->count, context);
    remove_messages(talk, first_turn(talk), 2 * skipped);
    *dropped = skipped;
    return true;
}
