#include "protocols/anthropic/anthropic.h"

#include "engine/reply.h"
#include "protocols/translation/blocks.h"

#include <inttypes.h>

// Anthropic signs thinking, and clients drop a block that has no signature. Nothing here checks it.
static const char signature[] = "gunnel";

typedef struct message_reply {
    block_reply blocks;
    json_t *envelope;
    uint32_t max_tokens;
} message_reply;

// ---- JSON. These give NULL when memory ran out. ----

static json_t *spell_block(const block *one, bool is_whole) {
    if (one->kind == BLOCK_CALL) {
        json_t *input = is_whole ? block_arguments(one) : NULL;
        return json_pack("{ss sO sO so}", "type", "tool_use", "id", one->call_id, "name", one->name, "input",
                         input ? input : json_object());
    }
    if (one->kind == BLOCK_TEXT)
        return json_pack("{ss so}", "type", "text", "text", block_string(one));
    return json_pack("{ss so ss}", "type", "thinking", "thinking", block_string(one), "signature",
                     is_whole ? signature : "");
}

static json_t *whole_block(const block_reply *reply, const block *one) {
    (void)reply;
    return spell_block(one, true);
}

// Here the tokens from the cache are no part of the input's.
static json_t *usage(gnl_usage counts) {
    return json_pack("{sI si sI sI}", "input_tokens", (json_int_t)(counts.prompt_tokens - counts.cached_tokens),
                     "cache_creation_input_tokens", 0, "cache_read_input_tokens", (json_int_t)counts.cached_tokens,
                     "output_tokens", (json_int_t)counts.reply_tokens);
}

static const char *stop_reason(const message_reply *m) {
    const block_reply *reply = &m->blocks;
    if (reply->finish == GNL_FINISH_LENGTH)
        return reply->base.usage.reply_tokens == m->max_tokens ? "max_tokens" : "model_context_window_exceeded";
    if (reply->finish == GNL_FINISH_CALLS)
        return "tool_use";
    return reply->stop ? "stop_sequence" : "end_turn";
}

static json_t *ending(const message_reply *m) {
    return json_pack("{ss? sO?}", "stop_reason", m->blocks.finish ? stop_reason(m) : NULL, "stop_sequence",
                     m->blocks.stop);
}

// As far as it has come.
static json_t *whole_message(protocol_request *request) {
    const message_reply *m = (message_reply *)request;
    json_t *message = json_copy(m->envelope);
    if (json_object_set_new(message, "content", blocks_list(&m->blocks, whole_block)) == 0 &&
        json_object_update_new(message, ending(m)) == 0 &&
        json_object_set_new(message, "usage", usage(request->usage)) == 0)
        return message;
    json_decref(message);
    return NULL;
}

// ---- Streams ----

static bool add_event(json_t *chunks, json_t *event) {
    return json_array_append_new(chunks, event) == 0;
}

static bool open_stream(protocol_request *request, json_t *chunks) {
    return add_event(chunks, json_pack("{ss so}", "type", "message_start", "message", whole_message(request)));
}

static bool begin_block(block_reply *reply, const block *one, json_t *chunks) {
    (void)reply;
    return add_event(chunks, json_pack("{ss si so}", "type", "content_block_start", "index", (int)one->index,
                                       "content_block", spell_block(one, false)));
}

static bool add_delta(const block *one, const char *type, const char *key, span bytes, json_t *chunks) {
    return add_event(chunks, json_pack("{ss si s{ss so}}", "type", "content_block_delta", "index", (int)one->index,
                                       "delta", "type", type, key, json_of_span(bytes)));
}

static bool grow_block(block_reply *reply, const block *one, block_delta delta, json_t *chunks) {
    static const char *const names[][2] = {[BLOCK_REASONING] = {"thinking_delta", "thinking"},
                                           [BLOCK_TEXT] = {"text_delta", "text"},
                                           [BLOCK_CALL] = {"input_json_delta", "partial_json"}};
    (void)reply;
    return add_delta(one, names[one->kind][0], names[one->kind][1], delta.bytes, chunks);
}

static bool end_block(block_reply *reply, const block *one, json_t *chunks) {
    (void)reply;
    return (one->kind != BLOCK_REASONING ||
            add_delta(one, "signature_delta", "signature", span_of(signature), chunks)) &&
           add_event(chunks, json_pack("{ss si}", "type", "content_block_stop", "index", (int)one->index));
}

static bool finish_stream(block_reply *reply, json_t *chunks) {
    return add_event(chunks, json_pack("{ss so so}", "type", "message_delta", "delta", ending((message_reply *)reply),
                                       "usage", usage(reply->base.usage))) &&
           add_event(chunks, json_pack("{ss}", "type", "message_stop"));
}

static bool ping(protocol_request *request, json_t *chunks) {
    (void)request;
    return add_event(chunks, json_pack("{ss}", "type", "ping"));
}

// ---- The codecs ----

static bool read_messages(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    static const block_writer writer = {begin_block, grow_block, end_block, finish_stream};
    message_reply *m = (message_reply *)request;
    translation t;
    bool thinks = false;
    bool fine = translation_begin(&t, desc, error) && anthropic_translate(&t, &thinks) &&
                translation_prepare(&t, request, engine, desc);
    translation_free(&t);
    if (!fine)
        return false;
    char id[32];
    snprintf(id, sizeof id, "msg_%016" PRIx64, desc->random);
    m->blocks.writer = &writer;
    m->blocks.hides_reasoning = !thinks; // such a client takes the first block for the answer
    m->max_tokens = request->reply->request.asked.max_tokens;
    m->envelope =
        json_pack("{ss ss ss ss}", "id", id, "type", "message", "role", "assistant", "model", desc->model_name);
    return m->envelope || FAIL_MEMORY(&error->cause);
}

static void clear(protocol_request *request) {
    json_decref(((message_reply *)request)->envelope);
    blocks_clear(request);
}

static bool count_tokens(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    translation t;
    size_t tokens = 0;
    bool fine = translation_begin(&t, desc, error) && anthropic_translate(&t, &(bool){false}) &&
                translation_count(&t, request, engine, desc, &tokens);
    translation_free(&t);
    text_printf(&request->answer, "{\"input_tokens\":%zu}", tokens);
    return fine;
}

const codec anthropic_messages = {.size = sizeof(message_reply),
                                  .read = read_messages,
                                  .open = open_stream,
                                  .hear = blocks_hear,
                                  .whole = whole_message,
                                  .whole_bytes = blocks_whole_bytes,
                                  .clear = clear,
                                  .keep_alive = ping,
                                  .exact_numbers = true};
const codec anthropic_count_tokens = {.size = sizeof(protocol_request), .read = count_tokens};
