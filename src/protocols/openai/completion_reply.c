#include "base/numbers.h"
#include "engine/reply.h"
#include "protocols/openai/completion.h"
#include "protocols/openai/logprobs.h"

// ---- Gathering a choice's events ----

static json_t *take_string(text *gathered) {
    json_t *string = gathered->failed ? NULL : json_stringn(text_string(gathered), gathered->length);
    text_truncate(gathered, 0);
    return string;
}

static bool close_call(choice_news *news) {
    json_t *call = json_array_get(news->calls, json_array_size(news->calls) - 1);
    return !call ||
           json_object_set_new(json_object_get(call, "function"), "arguments", take_string(&news->arguments)) == 0;
}

// For a new call, or in a stream, for more of the last one.
static bool open_call(const completion *c, choice_news *news, const gnl_event *event) {
    if (!close_call(news))
        return false;
    bool begins = event->kind == GNL_EVENT_CALL;
    news->calls = news->calls ? news->calls : json_array();
    json_t *call =
        json_pack("{so* ss* ss* s{ss*}}", "index", c->base.stream ? json_integer(event->call) : NULL, "id",
                  event->call_id, "type", begins ? "function" : NULL, "function", "name", begins ? event->text : NULL);
    return json_array_append_new(news->calls, call) == 0;
}

static bool add_logprobs(const completion *c, choice_news *news, const gnl_event *event) {
    const logprobs_desc desc = {c->base.reply->engine->model->tokenizer, event, c->chat, news->characters};
    for (const char *byte = gnl_token_bytes(desc.tokenizer, event->token, NULL); *byte; byte++)
        news->characters += (*byte & 0xc0) != 0x80;
    news->logprobs = news->logprobs ? news->logprobs : logprobs_create(c->chat);
    return news->logprobs && logprobs_add(news->logprobs, &desc);
}

static bool gather(const completion *c, choice_news *news, const gnl_event *event) {
    if (event->kind == GNL_EVENT_CALL)
        return open_call(c, news, event);
    if (event->kind == GNL_EVENT_TOKEN)
        return !event->has_logprobs || add_logprobs(c, news, event);
    if (event->kind == GNL_EVENT_ARGUMENTS && !news->calls && !open_call(c, news, event))
        return false;
    text *said = event->kind == GNL_EVENT_REASONING ? &news->reasoning : &news->content;
    said = event->kind == GNL_EVENT_ARGUMENTS ? &news->arguments : said;
    text_append(said, event->text, event->length);
    news->finish = event->finish;
    return !said->failed;
}

static bool has_news(const choice_news *news) {
    return news->content.length || news->reasoning.length || news->calls || news->logprobs;
}

// ---- JSON. These give NULL when memory ran out. ----

static json_t *take_message(const completion *c, choice_news *news) {
    if (!close_call(news))
        return NULL;
    bool calls_alone = !c->base.stream && news->calls && !news->content.length;
    json_t *calls = news->calls;
    news->calls = NULL;
    return json_pack("{ss* so so* so*}", "role", news->announced ? NULL : "assistant", "content",
                     calls_alone ? json_null() : take_string(&news->content), "reasoning_content",
                     news->reasoning.length ? take_string(&news->reasoning) : NULL, "tool_calls", calls);
}

// An item of "choices", with all that earlier ones have not told.
static json_t *take_choice(completion *c, uint32_t index) {
    static const char *const reasons[] = {
        [GNL_FINISH_STOP] = "stop", [GNL_FINISH_LENGTH] = "length", [GNL_FINISH_CALLS] = "tool_calls"};
    choice_news *news = &c->choices[index];
    const char *chat_key = c->base.stream ? "delta" : "message";
    json_t *said = c->chat ? take_message(c, news) : take_string(&news->content);
    json_t *logprobs = news->logprobs;
    if (!logprobs && c->logprobs && !c->base.stream)
        logprobs = logprobs_create(c->chat);
    news->logprobs = NULL;
    news->announced = true;
    return json_pack("{si so so? ss?}", "index", (int)index, c->chat ? chat_key : "text", said, "logprobs", logprobs,
                     "finish_reason", reasons[news->finish]);
}

static double per_second(size_t count, double seconds) {
    return seconds > 0 ? (double)count / seconds : 0;
}

static json_t *timings(gnl_usage counts) {
    size_t computed = counts.prompt_tokens - counts.cached_tokens;
    return json_pack("{sI sf sf sI sf sf}", "prompt_n", (json_int_t)computed, "prompt_ms", counts.prompt_seconds * 1000,
                     "prompt_per_second", per_second(computed, counts.prompt_seconds), "predicted_n",
                     (json_int_t)counts.reply_tokens, "predicted_ms", counts.reply_seconds * 1000,
                     "predicted_per_second", per_second(MAX(counts.reply_tokens, 1) - 1, counts.reply_seconds));
}

static json_t *usage(gnl_usage counts) {
    json_int_t prompt = (json_int_t)counts.prompt_tokens, reply = (json_int_t)counts.reply_tokens;
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", prompt, "completion_tokens", reply, "total_tokens",
                     prompt + reply, "prompt_tokens_details", "cached_tokens", (json_int_t)counts.cached_tokens);
}

// Takes `choices` over.
static json_t *wrap(const completion *c, json_t *choices, bool with_usage) {
    json_t *message = json_copy(c->envelope);
    if (json_object_set_new(message, "choices", choices) == 0 &&
        (!with_usage || json_object_set_new(message, "usage", usage(c->base.usage)) == 0) &&
        json_object_set_new(message, "timings", timings(c->base.usage)) == 0)
        return message;
    json_decref(message);
    return NULL;
}

// ---- The codecs ----

static bool add_chunk(completion *c, uint32_t index, json_t *chunks) {
    return json_array_append_new(chunks, wrap(c, json_pack("[o]", take_choice(c, index)), false)) == 0;
}

static bool open_stream(protocol_request *request, json_t *chunks) {
    bool fine = true;
    for (uint32_t i = 0; fine && i < request->usage.choices; i++)
        fine = add_chunk((completion *)request, i, chunks);
    return fine;
}

static bool hear(protocol_request *request, const gnl_event *event, json_t *chunks) {
    completion *c = (completion *)request;
    if (event->kind == GNL_EVENT_DONE)
        return !request->stream || !c->include_usage || json_array_append_new(chunks, wrap(c, json_array(), true)) == 0;
    choice_news *news = &c->choices[event->choice];
    if (!gather(c, news, event))
        return false;
    bool completes = event->kind == GNL_EVENT_FINISH || (event->kind == GNL_EVENT_TOKEN && has_news(news));
    return !request->stream || !completes || add_chunk(c, event->choice, chunks);
}

static bool keep_alive(protocol_request *request, json_t *chunks) {
    completion *c = (completion *)request;
    uint32_t unfinished = 0;
    while (unfinished < request->usage.choices && c->choices[unfinished].finish)
        unfinished++;
    return unfinished == request->usage.choices || add_chunk(c, unfinished, chunks);
}

static json_t *whole_reply(protocol_request *request) {
    completion *c = (completion *)request;
    json_t *choices = json_array();
    for (uint32_t i = 0; i < request->usage.choices; i++) {
        if (json_array_append_new(choices, take_choice(c, i))) {
            json_decref(choices);
            return NULL;
        }
    }
    return wrap(c, choices, true);
}

static size_t whole_bytes(const protocol_request *request) {
    enum { TOKEN_BYTES = 8, LOGPROBS_BYTES = 1024 };
    return request->usage.reply_tokens * (((const completion *)request)->logprobs ? LOGPROBS_BYTES : TOKEN_BYTES);
}

static void clear(protocol_request *request) {
    completion *c = (completion *)request;
    for (choice_news *news = c->choices; news < c->choices + GNL_MAX_CHOICES; news++) {
        text_free(&news->content);
        text_free(&news->reasoning);
        text_free(&news->arguments);
        json_decref(news->calls);
        json_decref(news->logprobs);
    }
    json_decref(c->envelope);
}

static bool read_text(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    return completion_read((completion *)request, engine, desc, error);
}

static bool read_chat(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    ((completion *)request)->chat = true;
    return completion_read((completion *)request, engine, desc, error);
}

#define COMPLETION_CODEC(reader)                                                                                       \
    {.size = sizeof(completion),                                                                                       \
     .read = (reader),                                                                                                 \
     .open = open_stream,                                                                                              \
     .hear = hear,                                                                                                     \
     .whole = whole_reply,                                                                                             \
     .whole_bytes = whole_bytes,                                                                                       \
     .clear = clear,                                                                                                   \
     .keep_alive = keep_alive}

const codec openai_chat = COMPLETION_CODEC(read_chat), openai_completions = COMPLETION_CODEC(read_text);
