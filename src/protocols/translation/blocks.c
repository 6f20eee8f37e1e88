#include "protocols/translation/blocks.h"

#include "base/array.h"
#include "base/json_values.h"
#include "chat/request_json.h"
#include "engine/reply.h"
#include "protocols/openai/logprobs.h"

#include <stdlib.h>

enum { MOST_REPEATED_LOGPROBS = 1 << 13 }; // a stream has told them once, and more would take much memory and time

json_t *json_of_span(span bytes) {
    return json_stringn(bytes.length ? bytes.data : "", bytes.length);
}

json_t *block_string(const block *one) {
    return json_of_span((span){one->said.data, one->said.length});
}

json_t *block_arguments(const block *one) {
    json_t *arguments = NULL;
    (void)chat_request_parse(&arguments, text_string(&one->said), NULL);
    if (json_is_object(arguments))
        return arguments;
    json_decref(arguments);
    return NULL;
}

json_t *blocks_list(const block_reply *reply, json_t *(*spell)(const block_reply *reply, const block *one)) {
    json_t *list = json_array();
    for (size_t i = 0; i < reply->count; i++) {
        if (json_array_append_new(list, spell(reply, &reply->blocks[i]))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

// ---- Hearing ----

static block *last_block(const block_reply *reply) {
    return reply->count ? &reply->blocks[reply->count - 1] : NULL;
}

// Logprobs wait for text to go with, unless none can follow.
static bool tell(block_reply *reply, bool is_last, json_t *chunks) {
    block *one = last_block(reply);
    json_t *logprobs = member(reply->logprobs, "content");
    if (!one || (one->told == one->said.length && !(is_last && json_array_size(logprobs))))
        return true;
    const block_delta delta = {{text_string(&one->said) + one->told, one->said.length - one->told}, logprobs};
    one->told = one->said.length;
    bool fine = !reply->base.stream || reply->writer->grow(reply, one, delta, chunks);
    if (logprobs && one->logprobs)
        fine &= json_array_extend(one->logprobs, logprobs) == 0;
    size_t held = reply->base.usage.reply_tokens * (1 + reply->base.reply->request.asked.top_logprobs);
    if (reply->base.stream && held > MOST_REPEATED_LOGPROBS) {
        json_decref(one->logprobs);
        one->logprobs = NULL;
    }
    json_decref(reply->logprobs);
    reply->logprobs = NULL;
    return fine;
}

static bool end_block(block_reply *reply, bool is_last, json_t *chunks) {
    return tell(reply, is_last, chunks) &&
           (!reply->count || !reply->base.stream || reply->writer->end(reply, last_block(reply), chunks));
}

static bool begin_block(block_reply *reply, block_kind kind, const gnl_event *event, json_t *chunks) {
    if (!end_block(reply, false, chunks) || !ARRAY_RESERVE(reply->blocks, reply->capacity, reply->count + 1))
        return false;
    block *one = &reply->blocks[reply->count];
    *one = (block){.kind = kind, .index = (uint32_t)reply->count++};
    if (reply->base.reply->request.asked.logprobs && !(one->logprobs = json_array()))
        return false;
    if (kind == BLOCK_CALL) {
        one->name = json_stringn(event->text, event->length);
        one->call_id = json_string(event->call_id);
    }
    return (kind != BLOCK_CALL || (one->name && one->call_id)) &&
           (!reply->base.stream || !reply->writer->begin || reply->writer->begin(reply, one, chunks));
}

static bool add_text(block_reply *reply, block_kind kind, const gnl_event *event, json_t *chunks) {
    if ((!reply->count || last_block(reply)->kind != kind) && !begin_block(reply, kind, event, chunks))
        return false;
    text_append(&last_block(reply)->said, event->text, event->length);
    return !last_block(reply)->said.failed;
}

// Only OpenAI's chat lets a token's "bytes" be null.
static bool list_bytes(json_t *entry) {
    const json_t *top = member(entry, "top_logprobs");
    bool fine = member(entry, "bytes") || json_object_set_new(entry, "bytes", json_array()) == 0;
    for (size_t i = 0; fine && i < json_array_size(top); i++)
        fine = list_bytes(json_array_get(top, i));
    return fine;
}

static bool add_logprobs(block_reply *reply, const gnl_event *event) {
    const logprobs_desc desc = {reply->base.reply->engine->model->tokenizer, event, .chat = true};
    reply->logprobs = reply->logprobs ? reply->logprobs : logprobs_create(true);
    const json_t *list = member(reply->logprobs, "content");
    return list && logprobs_add(reply->logprobs, &desc) && list_bytes(json_array_get(list, json_array_size(list) - 1));
}

// Clients look for an answer in a reply that has ended, so one without any gets an empty text.
static bool finish(block_reply *reply, const gnl_event *event, json_t *chunks) {
    const text *stop = &reply->base.reply->choices->reader.stop;
    bool is_cut = event->finish == GNL_FINISH_LENGTH;
    reply->finish = event->finish;
    reply->stop = stop->length ? json_stringn(stop->data, stop->length) : NULL;
    if (!reply->count || (last_block(reply)->kind == BLOCK_REASONING && !is_cut))
        if (!begin_block(reply, BLOCK_TEXT, event, chunks))
            return false;
    last_block(reply)->is_cut = is_cut;
    return end_block(reply, true, chunks);
}

bool blocks_hear(protocol_request *request, const gnl_event *event, json_t *chunks) {
    block_reply *reply = (block_reply *)request;
    switch (event->kind) {
    case GNL_EVENT_REASONING:
        reply->reasoning_tokens++; // a token gives at most one such event
        return reply->hides_reasoning || add_text(reply, BLOCK_REASONING, event, chunks);
    case GNL_EVENT_TEXT:
        return add_text(reply, BLOCK_TEXT, event, chunks);
    case GNL_EVENT_CALL:
        return begin_block(reply, BLOCK_CALL, event, chunks);
    case GNL_EVENT_ARGUMENTS:
        return add_text(reply, BLOCK_CALL, event, chunks);
    case GNL_EVENT_TOKEN:
        return (!event->has_logprobs || add_logprobs(reply, event)) && tell(reply, false, chunks);
    case GNL_EVENT_FINISH:
        return finish(reply, event, chunks);
    default:
        return !request->stream || reply->writer->finish(reply, chunks);
    }
}

size_t blocks_whole_bytes(const protocol_request *request) {
    enum { LOGPROBS_BYTES = 1024 };
    const block_reply *reply = (const block_reply *)request;
    size_t bytes = 0;
    for (size_t i = 0; i < reply->count; i++)
        bytes += reply->blocks[i].said.length + json_array_size(reply->blocks[i].logprobs) * LOGPROBS_BYTES;
    return bytes;
}

void blocks_clear(protocol_request *request) {
    block_reply *reply = (block_reply *)request;
    for (size_t i = 0; i < reply->count; i++) {
        block *one = &reply->blocks[i];
        text_free(&one->said);
        json_decref(one->name);
        json_decref(one->call_id);
        json_decref(one->logprobs);
    }
    free(reply->blocks);
    json_decref(reply->logprobs);
    json_decref(reply->stop);
}
