#include "protocols/responses/responses.h"

#include "base/json_text.h"
#include "engine/reply.h"

// ---- The response. These give NULL when memory ran out. ----

static json_t *done_item(const block_reply *reply, const block *one) {
    return response_item((const response *)reply, one, true);
}

static json_t *usage(const block_reply *reply) {
    gnl_usage counts = reply->base.usage;
    json_int_t input = (json_int_t)counts.prompt_tokens, output = (json_int_t)counts.reply_tokens;
    return json_pack("{sI s{sI si} sI s{sI} sI}", "input_tokens", input, "input_tokens_details", "cached_tokens",
                     (json_int_t)counts.cached_tokens, "cache_write_tokens", 0, "output_tokens", output,
                     "output_tokens_details", "reasoning_tokens", (json_int_t)reply->reasoning_tokens, "total_tokens",
                     input + output);
}

// Takes `state` over.
static json_t *spell_response(const response *r, json_t *state) {
    json_t *whole = json_copy(r->echo);
    if (json_object_update_new(whole, state) == 0)
        return whole;
    json_decref(whole);
    return NULL;
}

static json_t *response_in_progress(const response *r) {
    return spell_response(r, json_pack("{ss sn sn s[] sn}", "status", "in_progress", "completed_at",
                                       "incomplete_details", "output", "usage"));
}

// Clients name a response to go on from it, and its items in place of sending them back.
static void keep(response *r, const json_t *output) {
    text *kept = &r->blocks.base.kept;
    text_printf(kept, "resp_%s%c{\"messages\":", r->id, '\0');
    text_append(kept, r->history.data, r->history.length);
    text_add(kept, ",\"output\":");
    json_append(kept, output);
    text_append(kept, "}", sizeof "}");
    for (size_t i = 0; i < json_array_size(output); i++) {
        const json_t *item = json_array_get(output, i);
        text_printf(kept, "%s%c", json_string_value(member(item, "id")), '\0');
        json_append(kept, item);
        text_append(kept, "", 1);
    }
}

static json_t *whole_response(protocol_request *request) {
    response *r = (response *)request;
    bool is_cut = r->blocks.finish == GNL_FINISH_LENGTH;
    json_int_t ended = json_integer_value(member(r->echo, "created_at")) +
                       (json_int_t)(request->usage.prompt_seconds + request->usage.reply_seconds);
    json_t *output = blocks_list(&r->blocks, done_item);
    if (r->history.length)
        keep(r, output);
    return spell_response(r, json_pack("{ss so? so? so so}", "status", is_cut ? "incomplete" : "completed",
                                       "completed_at", is_cut ? NULL : json_integer(ended), "incomplete_details",
                                       is_cut ? json_pack("{ss}", "reason", "max_output_tokens") : NULL, "output",
                                       output, "usage", usage(&r->blocks)));
}

// ---- Events. Those that take JSON take it over. ----

// Its type is "response.", the subject and the verb.
static bool add_event(response *r, const char *subject, const char *verb, json_t *members, json_t *chunks) {
    json_t *event = json_pack("{ss++ sI}", "type", "response.", subject, verb, "sequence_number", r->events++);
    bool has_members = json_object_update_new(event, members) == 0;
    return json_array_append_new(chunks, event) == 0 && has_members;
}

static bool tell_response(response *r, const char *verb, json_t *whole, json_t *chunks) {
    return add_event(r, "", verb, json_pack("{so}", "response", whole), chunks);
}

static bool tell_item(response *r, const block *one, bool done, json_t *chunks) {
    return add_event(r, "output_item.", done ? "done" : "added",
                     json_pack("{si so}", "output_index", (int)one->index, "item", response_item(r, one, done)),
                     chunks);
}

static bool is_summary(const response *r, const block *one) {
    return one->kind == BLOCK_REASONING && r->as_summary;
}

// The members that say where in the output something is, and the thing.
static json_t *placed(const response *r, const block *one, const char *key, json_t *value) {
    return json_pack("{so si so* so}", "item_id", response_item_id(r, one), "output_index", (int)one->index,
                     is_summary(r, one) ? "summary_index" : "content_index",
                     one->kind == BLOCK_CALL ? NULL : json_integer(0), key, value);
}

static bool tell_part(response *r, const block *one, const char *verb, json_t *chunks) {
    return one->kind == BLOCK_CALL || add_event(r, is_summary(r, one) ? "reasoning_summary_part." : "content_part.",
                                                verb, placed(r, one, "part", response_part(r, one)), chunks);
}

// `key` is "delta", or else names all of the text. `logprobs` is borrowed, and may be NULL.
static bool tell_text(response *r, const block *one, const char *key, json_t *string, json_t *logprobs,
                      json_t *chunks) {
    static const char *const subjects[] = {[BLOCK_REASONING] = "reasoning_text.",
                                           [BLOCK_TEXT] = "output_text.",
                                           [BLOCK_CALL] = "function_call_arguments."};
    const char *subject = is_summary(r, one) ? "reasoning_summary_text." : subjects[one->kind];
    json_t *members = placed(r, one, key, string);
    bool fine = one->kind != BLOCK_TEXT ||
                json_object_set_new(members, "logprobs", logprobs ? json_incref(logprobs) : json_array()) == 0;
    return add_event(r, response_is_custom_call(r, one) ? "custom_tool_call_input." : subject,
                     strcmp(key, "delta") == 0 ? "delta" : "done", members, chunks) &&
           fine;
}

static bool keep_alive(protocol_request *request, json_t *chunks) {
    response *r = (response *)request;
    const block_reply *reply = &r->blocks;
    // Clients take a response for all of its output so far, so once there is some, an empty delta must do.
    if (reply->count)
        return tell_text(r, &reply->blocks[reply->count - 1], "delta", json_string(""), NULL, chunks);
    return tell_response(r, "in_progress", response_in_progress(r), chunks);
}

static bool open_stream(protocol_request *request, json_t *chunks) {
    response *r = (response *)request;
    return tell_response(r, "created", response_in_progress(r), chunks) &&
           tell_response(r, "in_progress", response_in_progress(r), chunks);
}

static bool begin_block(block_reply *reply, const block *one, json_t *chunks) {
    response *r = (response *)reply;
    return tell_item(r, one, false, chunks) && tell_part(r, one, "added", chunks);
}

// The model writes a custom tool's input as a string in JSON, which is read at its end.
static bool grow_block(block_reply *reply, const block *one, block_delta delta, json_t *chunks) {
    response *r = (response *)reply;
    return response_is_custom_call(r, one) ||
           tell_text(r, one, "delta", json_of_span(delta.bytes), delta.logprobs, chunks);
}

static bool end_block(block_reply *reply, const block *one, json_t *chunks) {
    response *r = (response *)reply;
    bool told =
        response_is_custom_call(r, one)
            ? tell_text(r, one, "delta", response_custom_input(one), NULL, chunks) &&
                  tell_text(r, one, "input", response_custom_input(one), NULL, chunks)
            : tell_text(r, one, one->kind == BLOCK_CALL ? "arguments" : "text", block_string(one), NULL, chunks);
    return told && tell_part(r, one, "done", chunks) && tell_item(r, one, true, chunks);
}

static bool finish_stream(block_reply *reply, json_t *chunks) {
    return tell_response((response *)reply, reply->finish == GNL_FINISH_LENGTH ? "incomplete" : "completed",
                         whole_response(&reply->base), chunks);
}

// ---- The codecs ----

static bool read_request(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    static const block_writer writer = {begin_block, grow_block, end_block, finish_stream};
    response *r = (response *)request;
    r->blocks.writer = &writer;
    translation t;
    bool fine = translation_begin(&t, desc, error) && response_translate(r, &t, engine->model, desc) &&
                translation_prepare(&t, request, engine, desc);
    translation_free(&t);
    return fine;
}

static bool count_tokens(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    translation t;
    size_t tokens = 0;
    bool fine = translation_begin(&t, desc, error) &&
                response_translate((response *)request, &t, engine->model, desc) &&
                translation_count(&t, request, engine, desc, &tokens);
    translation_free(&t);
    text_printf(&request->answer, "{\"object\":\"response.input_tokens\",\"input_tokens\":%zu}", tokens);
    return fine;
}

static size_t whole_bytes(const protocol_request *request) {
    return blocks_whole_bytes(request) + ((const response *)request)->history.length;
}

static void clear(protocol_request *request) {
    response *r = (response *)request;
    json_decref(r->echo);
    json_decref(r->callees);
    text_free(&r->history);
    blocks_clear(request);
}

const codec responses_create = {.size = sizeof(response),
                                .read = read_request,
                                .open = open_stream,
                                .hear = blocks_hear,
                                .whole = whole_response,
                                .whole_bytes = whole_bytes,
                                .clear = clear,
                                .keep_alive = keep_alive,
                                .exact_numbers = true,
                                .recalls = true};
const codec responses_count_tokens = {.size = sizeof(response), .read = count_tokens, .clear = clear, .recalls = true};
