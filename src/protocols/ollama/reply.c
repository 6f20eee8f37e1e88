#include "protocols/ollama/ollama.h"

#include "base/json_text.h"
#include "protocols/translation/blocks.h"

typedef struct ollama_reply {
    block_reply blocks;
    bool is_chat;
    json_t *envelope;
    uint32_t calls_told;
} ollama_reply;

// What one chunk says. Zero is nothing.
typedef struct news {
    span content, thinking;
    json_t *calls, *logprobs; // borrowed
} news;

// ---- JSON. These give NULL when memory ran out. ----

static json_t *unless_empty(json_t *list) {
    return json_array_size(list) ? list : NULL;
}

static json_t *spell_news(const ollama_reply *o, news said) {
    json_t *content = json_of_span(said.content), *thinking = said.thinking.length ? json_of_span(said.thinking) : NULL;
    if (!o->is_chat)
        return json_pack("{so so* sO*}", "response", content, "thinking", thinking, "logprobs",
                         unless_empty(said.logprobs));
    return json_pack("{s{ss so so* sO*} sO*}", "message", "role", "assistant", "content", content, "thinking", thinking,
                     "tool_calls", unless_empty(said.calls), "logprobs", unless_empty(said.logprobs));
}

// Takes `state` over.
static json_t *spell_chunk(const ollama_reply *o, news said, json_t *state) {
    json_t *chunk = json_copy(o->envelope);
    bool has_news = json_object_update_new(chunk, spell_news(o, said)) == 0;
    if (json_object_update_new(chunk, state) == 0 && has_news)
        return chunk;
    json_decref(chunk);
    return NULL;
}

static json_t *ending(const block_reply *reply) {
    gnl_usage counts = reply->base.usage;
    return json_pack("{sb ss sI si sI sI sI sI}", "done", true, "done_reason",
                     reply->finish == GNL_FINISH_LENGTH ? "length" : "stop", "total_duration",
                     ollama_nanoseconds(counts.prompt_seconds + counts.reply_seconds), "load_duration", 0,
                     "prompt_eval_count", (json_int_t)counts.prompt_tokens, "prompt_eval_duration",
                     ollama_nanoseconds(counts.prompt_seconds), "eval_count", (json_int_t)counts.reply_tokens,
                     "eval_duration", ollama_nanoseconds(counts.reply_seconds));
}

// Arguments are an object here, so a call that was cut short cannot be told.
static bool list_call(ollama_reply *o, const block *one, json_t *calls) {
    json_t *arguments = block_arguments(one);
    return !arguments || json_array_append_new(calls, json_pack("{sO s{si sO so}}", "id", one->call_id, "function",
                                                                "index", (int)o->calls_told++, "name", one->name,
                                                                "arguments", arguments)) == 0;
}

static json_t *whole_reply(protocol_request *request) {
    ollama_reply *o = (ollama_reply *)request;
    text content = {0}, thinking = {0};
    json_t *calls = json_array(), *logprobs = json_array();
    bool fine = true;
    for (size_t i = 0; fine && i < o->blocks.count; i++) {
        const block *one = &o->blocks.blocks[i];
        if (one->kind == BLOCK_CALL)
            fine = list_call(o, one, calls);
        else
            text_append(one->kind == BLOCK_TEXT ? &content : &thinking, one->said.data, one->said.length);
        fine = fine && (!one->logprobs || json_array_extend(logprobs, one->logprobs) == 0);
    }
    const news said = {{content.data, content.length}, {thinking.data, thinking.length}, calls, logprobs};
    json_t *reply = fine && !content.failed && !thinking.failed ? spell_chunk(o, said, ending(&o->blocks)) : NULL;
    text_free(&content);
    text_free(&thinking);
    json_decref(calls);
    json_decref(logprobs);
    return reply;
}

// ---- Streams ----

static bool add_chunk(const ollama_reply *o, news said, json_t *chunks) {
    return json_array_append_new(chunks, spell_chunk(o, said, json_pack("{sb}", "done", false))) == 0;
}

static bool grow_block(block_reply *reply, const block *one, block_delta delta, json_t *chunks) {
    news said = {.logprobs = delta.logprobs};
    if (one->kind == BLOCK_CALL && !delta.logprobs)
        return true;
    if (one->kind != BLOCK_CALL)
        *(one->kind == BLOCK_TEXT ? &said.content : &said.thinking) = delta.bytes;
    return add_chunk((ollama_reply *)reply, said, chunks);
}

static bool end_block(block_reply *reply, const block *one, json_t *chunks) {
    if (one->kind != BLOCK_CALL)
        return true;
    ollama_reply *o = (ollama_reply *)reply;
    json_t *calls = json_array();
    bool fine = list_call(o, one, calls) && add_chunk(o, (news){.calls = calls}, chunks);
    json_decref(calls);
    return fine;
}

static bool finish_stream(block_reply *reply, json_t *chunks) {
    return json_array_append_new(chunks, spell_chunk((ollama_reply *)reply, (news){0}, ending(reply))) == 0;
}

static bool keep_alive(protocol_request *request, json_t *chunks) {
    return add_chunk((ollama_reply *)request, (news){0}, chunks);
}

// ---- The codecs ----

// The host has loaded the model by now, and unloads it if "keep_alive" is zero.
static void answer_load(ollama_reply *o, const json_t *keep_alive_time) {
    const char *spelled = json_string_value(keep_alive_time);
    bool unloads = spelled ? spelled[0] == '0' && !spelled[strspn(spelled, "0.hmnsu")]
                           : json_is_number(keep_alive_time) && json_number_value(keep_alive_time) == 0;
    json_t *answer =
        spell_chunk(o, (news){0}, json_pack("{sb ss}", "done", true, "done_reason", unloads ? "unload" : "load"));
    json_append(&o->blocks.base.answer, answer);
    text_add(&o->blocks.base.answer, "\n"); // so that it is a stream of one chunk too
    json_decref(answer);
}

static bool read_generate(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    static const block_writer writer = {NULL, grow_block, end_block, finish_stream};
    ollama_reply *o = (ollama_reply *)request;
    o->blocks.writer = &writer;
    o->envelope = json_pack("{ss so}", "model", desc->model_name, "created_at", ollama_time(desc->created));
    translation t;
    bool fine =
        translation_begin(&t, desc, error) && (o->is_chat ? ollama_translate_chat : ollama_translate_generate)(&t);
    if (fine && !json_array_size(t.messages) && !t.is_raw && !t.out_of_memory)
        answer_load(o, member(t.original, "keep_alive"));
    else
        fine = fine && translation_prepare(&t, request, engine, desc);
    translation_free(&t);
    return fine;
}

static bool read_chat(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    ((ollama_reply *)request)->is_chat = true;
    return read_generate(request, engine, desc, error);
}

static void clear(protocol_request *request) {
    json_decref(((ollama_reply *)request)->envelope);
    blocks_clear(request);
}

#define OLLAMA_CODEC(reader)                                                                                           \
    {.size = sizeof(ollama_reply),                                                                                     \
     .read = (reader),                                                                                                 \
     .hear = blocks_hear,                                                                                              \
     .whole = whole_reply,                                                                                             \
     .whole_bytes = blocks_whole_bytes,                                                                                \
     .clear = clear,                                                                                                   \
     .keep_alive = keep_alive,                                                                                         \
     .exact_numbers = true}

const codec ollama_chat = OLLAMA_CODEC(read_chat), ollama_generate = OLLAMA_CODEC(read_generate);
