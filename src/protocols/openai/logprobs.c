#include "protocols/openai/logprobs.h"

#include "tokenizer/characters.h"
#include "tokenizer/tokenizer.h"

#include <math.h>

static const double LEAST_LOGPROB = -9999; // OpenAI's stand-in for minus infinity

static json_t *logprob_of(gnl_logprob one) {
    return json_real(fmax(one.logprob, LEAST_LOGPROB));
}

static gnl_logprob sampled(const logprobs_desc *desc) {
    return (gnl_logprob){desc->event->token, desc->event->logprob};
}

static span bytes_of(const logprobs_desc *desc, int32_t token) {
    span bytes = {0};
    bytes.data = gnl_token_bytes(desc->tokenizer, token, &bytes.length);
    return bytes;
}

// A control token has its spelling, and part of a character is written as escapes.
static json_t *name_of(const logprobs_desc *desc, int32_t token) {
    span bytes = bytes_of(desc, token);
    bytes = bytes.length ? bytes : tokenizer_spelling(desc->tokenizer, token);
    if (valid_utf8_length(bytes) == bytes.length)
        return json_stringn(bytes.length ? bytes.data : "", bytes.length);
    text escaped = {0};
    text_add(&escaped, desc->chat ? "" : "bytes:");
    for (size_t i = 0; i < bytes.length; i++)
        text_printf(&escaped, "\\x%02x", (uint8_t)bytes.data[i]);
    json_t *name = escaped.failed ? NULL : json_string(escaped.data);
    text_free(&escaped);
    return name;
}

// Appends `item`, which it takes over. A failure frees the list, and gives NULL.
static json_t *with_item(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *chat_entry(const logprobs_desc *desc, gnl_logprob one) {
    span bytes = bytes_of(desc, one.token);
    json_t *numbers = bytes.length ? json_array() : json_null();
    for (size_t i = 0; i < bytes.length; i++)
        numbers = with_item(numbers, json_integer((uint8_t)bytes.data[i]));
    return json_pack("{so so so}", "token", name_of(desc, one.token), "logprob", logprob_of(one), "bytes", numbers);
}

static bool append_to(json_t *logprobs, const char *key, json_t *item) {
    return json_array_append_new(json_object_get(logprobs, key), item) == 0;
}

static bool add_for_chat(json_t *logprobs, const logprobs_desc *desc) {
    json_t *entry = chat_entry(desc, sampled(desc)), *top = json_array();
    for (uint32_t i = 0; i < desc->event->top_count; i++)
        top = with_item(top, chat_entry(desc, desc->event->top[i]));
    bool listed = json_object_set_new(entry, "top_logprobs", top) == 0;
    return append_to(logprobs, "content", entry) && listed;
}

// This shape always lists the sampled token. Of two tokens with one name, the likelier stays.
static bool add_for_text(json_t *logprobs, const logprobs_desc *desc) {
    json_t *top = json_object();
    bool listed = true;
    for (uint32_t i = 0; listed && i <= desc->event->top_count; i++) {
        gnl_logprob one = i < desc->event->top_count ? desc->event->top[i] : sampled(desc);
        json_t *name = name_of(desc, one.token);
        const char *key = json_string_value(name);
        size_t length = json_string_length(name);
        listed = json_object_getn(top, key, length) || json_object_setn_new(top, key, length, logprob_of(one)) == 0;
        json_decref(name);
    }
    return append_to(logprobs, "top_logprobs", top) && listed &&
           append_to(logprobs, "tokens", name_of(desc, desc->event->token)) &&
           append_to(logprobs, "token_logprobs", logprob_of(sampled(desc))) &&
           append_to(logprobs, "text_offset", json_integer((json_int_t)desc->text_offset));
}

json_t *logprobs_create(bool chat) {
    return chat ? json_pack("{s[] sn}", "content", "refusal")
                : json_pack("{s[] s[] s[] s[]}", "tokens", "token_logprobs", "top_logprobs", "text_offset");
}

bool logprobs_add(json_t *logprobs, const logprobs_desc *desc) {
    return (desc->chat ? add_for_chat : add_for_text)(logprobs, desc);
}
