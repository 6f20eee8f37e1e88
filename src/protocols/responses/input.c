#include "protocols/responses/responses.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "chat/request_json.h"

typedef struct input_reader {
    response *r;
    translation *t;
    json_t *recalled; // the kept records that the request names, until each is used
    size_t index;     // of the item, for errors
} input_reader;

static bool refuse_item(const input_reader *in, const char *fault) {
    return REFUSE(in->t->error, "input", GNL_ERROR_ARGUMENT, "input[%zu] %s", in->index, fault);
}

// ---- Content ----

static bool add_part(const input_reader *in, json_t *message, const json_t *part) {
    json_t *said = member(part, member_is(part, "type", "refusal") ? "refusal" : "text");
    json_t *address = member(part, "image_url");
    if (json_is_string(said))
        translation_add_text(in->t, message, json_incref(said));
    else if (json_is_string(address))
        translation_add_picture(in->t, message, json_incref(address), member(part, "detail"));
    else
        return refuse_item(in, "has a part that is neither text nor a picture; give \"input_text\", or \"input_image\" "
                               "with a data: address as its \"image_url\"");
    return true;
}

static bool add_content(const input_reader *in, json_t *message, json_t *content) {
    if (json_is_string(content))
        translation_add_text(in->t, message, json_incref(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        if (!add_part(in, message, json_array_get(content, i)))
            return false;
    return !content || json_is_string(content) || json_is_array(content) ||
           refuse_item(in, "has content of another kind; give a string or a list of parts");
}

// ---- Items ----

// Reasoning, text and calls are items of their own, and one message of a chat. Text with no call ends that message,
// unless a call follows.
static json_t *assistant_message(translation *t, bool for_call) {
    json_t *last = translation_last_reply(t);
    return last && (for_call || has_calls(last) || member_is(last, "content", ""))
               ? last
               : translation_add_message(t, "assistant");
}

static bool add_message(input_reader *in, const json_t *item) {
    const char *role = json_string_value(member(item, "role"));
    if (!role)
        return refuse_item(in, "has no role; give it one such as \"user\"");
    json_t *message =
        has_role(item, "assistant") ? assistant_message(in->t, false) : translation_add_message(in->t, role);
    return add_content(in, message, member(item, "content"));
}

static bool add_reasoning(input_reader *in, const json_t *item) {
    const json_t *parts = member(item, json_array_size(member(item, "content")) ? "content" : "summary");
    span encrypted = string_span(member(item, "encrypted_content"));
    size_t skipped = strlen(PLAIN_REASONING);
    for (size_t i = 0; i < json_array_size(parts); i++)
        translation_add_reasoning(in->t, assistant_message(in->t, false), member(json_array_get(parts, i), "text"));
    if (!json_array_size(parts) && encrypted.length > skipped &&
        memcmp(encrypted.data, PLAIN_REASONING, skipped) == 0) {
        json_t *plain = json_stringn(encrypted.data + skipped, encrypted.length - skipped);
        in->t->out_of_memory |= !plain;
        translation_add_reasoning(in->t, assistant_message(in->t, false), plain);
        json_decref(plain);
    }
    return true;
}

static bool add_call(input_reader *in, const json_t *item) {
    if (!json_is_string(member(item, "call_id")) || !json_is_string(member(item, "name")))
        return refuse_item(in, "is a call with no \"call_id\" or no \"name\"; send it back as it came");
    json_t *name = response_tool_name(member(item, "namespace"), item);
    json_t *arguments = member_is(item, "type", "custom_tool_call") ? json_pack("{sO?}", "input", member(item, "input"))
                                                                    : json_incref(member(item, "arguments"));
    translation_add_call(in->t, assistant_message(in->t, true), member(item, "call_id"), name, arguments);
    json_decref(name);
    json_decref(arguments);
    return true;
}

static bool add_output(input_reader *in, const json_t *item) {
    if (!json_is_string(member(item, "call_id")))
        return refuse_item(in, "is an output with no \"call_id\"; give it that of its call");
    json_t *message = translation_add_message(in->t, "tool");
    translation_set(in->t, message, "tool_call_id", json_incref(member(item, "call_id")));
    return add_content(in, message, member(item, "output"));
}

static bool add_more_tools(input_reader *in, const json_t *item) {
    return response_add_tools(in->r, in->t, member(item, "tools"));
}

static bool refuse_compaction(input_reader *in, const json_t *item) {
    (void)item;
    return refuse_item(in, "is a history that only OpenAI can read; begin a new conversation");
}

static bool add_item(input_reader *in, const json_t *item);

// Each serves once, so that a short request cannot stand for a huge one.
static json_t *take_record(const input_reader *in, const json_t *id) {
    json_t *record = json_is_string(id) ? json_incref(member(in->recalled, json_string_value(id))) : NULL;
    if (record)
        json_object_del(in->recalled, json_string_value(id));
    return record;
}

static bool add_reference(input_reader *in, const json_t *reference) {
    json_t *item = take_record(in, member(reference, "id"));
    bool fine = member(item, "type")
                    ? add_item(in, item)
                    : refuse_item(in, "names an item that this server does not have, or names it "
                                      "twice; send the item itself, as clients do with \"store\": false");
    json_decref(item);
    return fine;
}

static bool add_item(input_reader *in, const json_t *item) {
    static const struct {
        const char *types;
        bool (*add)(input_reader *in, const json_t *item);
    } readers[] = {
        {" message ", add_message},
        {" reasoning ", add_reasoning},
        {" function_call custom_tool_call ", add_call},
        {" function_call_output custom_tool_call_output ", add_output},
        {" item_reference ", add_reference},
        {" additional_tools ", add_more_tools},
        {" compaction ", refuse_compaction},
    };
    const char *type = json_string_value(member(item, "type"));
    if (!type)
        return member(item, "id") && !member(item, "role") ? add_reference(in, item) : add_message(in, item);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (name_is_listed(readers[i].types, type))
            return readers[i].add(in, item);
    translation_ignore(in->t, "input", type); // such as what a hosted tool once did
    return true;
}

static bool add_items(input_reader *in, const json_t *items) {
    for (in->index = 0; in->index < json_array_size(items); in->index++)
        if (!add_item(in, json_array_get(items, in->index)))
            return false;
    return true;
}

// A response's record has the "messages" that it answered, and its "output".
static bool add_previous(input_reader *in, const json_t *id) {
    json_t *record = take_record(in, id);
    bool found = member(record, "messages") != NULL;
    in->t->out_of_memory |= found && json_array_extend(in->t->messages, member(record, "messages")) != 0;
    bool fine = found && add_items(in, member(record, "output"));
    json_decref(record);
    if (found)
        return fine;
    error_set(&in->t->error->cause, GNL_ERROR_ARGUMENT,
              "the previous response was not found: it had \"store\": false, or newer ones took its room, or the "
              "server has restarted; send the whole conversation as \"input\"");
    return api_error_blame(in->t->error, "previous_response_id", "previous_response_not_found");
}

bool response_add_input(response *r, translation *t, const protocol_desc *desc) {
    input_reader in = {r, t, NULL, 0};
    json_t *previous = translation_take(t, "previous_response_id"), *input = translation_take(t, "input");
    if (input && !json_is_string(input) && !json_is_array(input))
        return REFUSE(t->error, "input", GNL_ERROR_ARGUMENT, "\"input\" must be a string or a list of items");
    bool fine =
        (!desc->recalled || chat_request_parse(&in.recalled, desc->recalled, &t->error->cause)) &&
        (!previous || add_previous(&in, previous)) &&
        (json_is_string(input) ? add_content(&in, translation_add_message(t, "user"), input) : add_items(&in, input));
    json_decref(in.recalled);
    return fine;
}
