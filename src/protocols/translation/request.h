// Other protocols say what OpenAI's chat says, in other words. Their codecs rewrite a request's body in those of
// openai/, which then checks it. So each parameter has one reader, and gunnel's additions work in every protocol.
#pragma once

#include "protocols/members.h"
#include "protocols/protocol.h"

// A member of OpenAI's chat, and what a protocol calls it.
typedef struct member_name {
    const char *in_chat, *own;
} member_name;

// Start it with translation_begin. When memory runs out the functions below note it, and translation_prepare fails.
typedef struct translation {
    json_t *body;     // what is left in it goes to openai/, which names as ignored what it does not know
    json_t *original; // the members as they came, which keeps them alive
    json_t *messages, *tools;
    bool is_raw;              // the body has a "prompt" in place of messages
    const char *schema_name;  // for errors, as are the names
    const member_name *names; // up to one of NULLs
    api_error *error;
    bool only_counts, out_of_memory;
} translation;

// Free it even if this fails.
bool translation_begin(translation *t, const protocol_desc *desc, api_error *error);
void translation_free(translation *t);

// Removes a member from the body. NULL if it is absent or null.
json_t *translation_take(translation *t, const char *name);
// Removes those in a list such as " one two ", which have no effect here.
void translation_drop(translation *t, const char *names);
// Has "GROUP.KIND" named as ignored.
void translation_ignore(translation *t, const char *group, const char *kind);
// These two take `value` over.
void translation_set(translation *t, json_t *object, const char *key, json_t *value);
void translation_append(translation *t, json_t *list, json_t *value);

// Adds a message with no content, and lends it.
json_t *translation_add_message(translation *t, const char *role);
// The last message if it is the assistant's, and otherwise NULL.
json_t *translation_last_reply(const translation *t);
// These add to a message. They take the string over, and give nothing for an empty one.
void translation_add_text(translation *t, json_t *message, json_t *string);
void translation_add_picture(translation *t, json_t *message, json_t *address, json_t *detail);
void translation_add_reasoning(translation *t, json_t *message, const json_t *string);
// `arguments` is an object, or its JSON in a string. Lends the call.
json_t *translation_add_call(translation *t, json_t *message, json_t *id, json_t *name, json_t *arguments);
// `described` has the "description" and "strict", if any.
void translation_add_tool(translation *t, json_t *name, json_t *parameters, const json_t *described);
// Templates know "low", "medium" and "high"; "none" turns reasoning off.
void translation_set_effort(translation *t, json_t *effort);

// Does the rest of a codec's `read`.
bool translation_prepare(translation *t, protocol_request *request, gnl_engine *engine, const protocol_desc *desc);
// The same for a request that only asks how long its prompt is. It may be longer than the context.
bool translation_count(translation *t, protocol_request *request, gnl_engine *engine, const protocol_desc *desc,
                       size_t *tokens);
