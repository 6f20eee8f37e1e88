// OpenAI's Responses API. input.c reads its items, tools.c its tools, and request.c the rest; items.c spells the
// items of a reply, and reply.c the reply and its events.
#pragma once

#include "protocols/translation/blocks.h"
#include "protocols/translation/request.h"

extern const codec responses_create, responses_count_tokens;

typedef struct response {
    block_reply blocks;
    char id[17];     // digits, which its items' ids have too
    json_t *echo;    // the members that repeat the request
    json_t *callees; // for each name that the model knows a tool by: its own "name", "namespace" and "type"
    bool as_summary; // the reasoning is given as its own summary
    bool as_encrypted;
    text history; // the conversation as JSON, if the response is to be kept
    json_int_t events;
} response;

// ---- The request ----

// Fills in `r`, but for its blocks.
bool response_translate(response *r, translation *t, const gnl_model *model, const protocol_desc *desc);
// Adds the conversation of "previous_response_id", and then the "input". Leaves out the "instructions".
bool response_add_input(response *r, translation *t, const protocol_desc *desc);
bool response_add_tools(response *r, translation *t, const json_t *tools);
bool response_set_tool_choice(translation *t, json_t *chosen);
// The name that the model knows a tool by, for a tool or a call in `namespace`, which may be NULL.
json_t *response_tool_name(const json_t *namespace, const json_t *named);

// A client that keeps no state on the server sends reasoning back as "encrypted_content". Here it is plain text.
#define PLAIN_REASONING "gunnel-plain:"

// ---- The reply. These give NULL when memory ran out. ----

// Whether a block calls a custom tool, whose input is free text.
bool response_is_custom_call(const response *r, const block *one);
json_t *response_custom_input(const block *one);
json_t *response_item_id(const response *r, const block *one);
// The one part of a message or of reasoning.
json_t *response_part(const response *r, const block *one);
// An item that is not `done` is empty.
json_t *response_item(const response *r, const block *one, bool done);
