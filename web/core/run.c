// The exports for replies and tokens.
#include "core.h"
#include "platform/platform.h"
#include "protocols/openai/openai.h"

#include <stdlib.h>
#include <time.h>

bool core_can_write(core *c) {
    return c->writer || FAIL(&c->error, GNL_ERROR_UNSUPPORTED, "this model %s",
                             gnl_model_describe(c->model)->transcribes
                                 ? "only turns speech into text; use audio.transcriptions.create"
                                 : "has no output layer, so it cannot write text; use embeddings.create");
}

bool core_prepare(core *c, gnl_engine *engine, const codec *format, const char *request, const char *model_name) {
    const protocol_desc desc = {.codec = format,
                                .request_json = request,
                                .model_name = model_name,
                                .random = platform_random(),
                                .created = (int64_t)time(NULL),
                                .arrived = platform_seconds()};
    api_error error = {0};
    c->request = protocol_prepare(engine, &desc, &error);
    c->detached = false;
    c->error = error.cause;
    if (c->request)
        ignored_log_names(&c->ignored, text_string(&c->request->ignored), &c->log);
    return c->request != NULL;
}

const char *core_poll(core *c, gnl_engine *engine) {
    protocol_request *request = c->request;
    json_t *out = json_array();
    bool done = false;
    api_error error = {0};
    if (gnl_engine_poll(engine, &error.cause) && protocol_poll(request, out, &done, &error) &&
        (!done || request->stream || json_array_append_new(out, request->codec->whole(request)) == 0 ||
         FAIL_MEMORY(&error.cause)))
        return core_answer(c, json_pack("{so sb}", "out", out, "done", done));
    c->error = error.cause;
    json_decref(out);
    return NULL;
}

const char *EXPORT(core_request)(core *c, bool chat, const char *request, const char *model_name) {
    return core_status(core_can_write(c) &&
                       core_prepare(c, c->writer, chat ? &openai_chat : &openai_completions, request, model_name));
}

const char *EXPORT(core_start_reply)(core *c) {
    gnl_reply *reply = c->request->reply;
    return core_status(c->detached ? gnl_reply_resume(reply, c->writer, &c->error)
                                   : gnl_reply_submit(reply, &c->error));
}

const char *EXPORT(core_poll_reply)(core *c) {
    return core_poll(c, c->writer);
}

// Ends the request, finished or not.
void EXPORT(core_stop)(core *c) {
    protocol_free(c->request);
    c->request = NULL;
}

const char *EXPORT(core_tokenize)(core *c, const char *bytes, size_t length, bool special) {
    gnl_tokens tokens;
    if (!gnl_tokenize(gnl_model_tokenizer(c->model), bytes, length, special ? 0 : GNL_TOKENIZE_NO_BOS, &tokens,
                      &c->error))
        return NULL;
    json_t *list = json_array();
    bool listed = true;
    for (size_t i = 0; listed && i < tokens.count; i++)
        listed = json_array_append_new(list, json_integer(tokens.ids[i])) == 0;
    free(tokens.ids);
    if (!listed)
        json_decref(list);
    return core_answer(c, listed ? list : NULL);
}

// A model's logits may be padded past its tokenizer's vocabulary. Those ids spell nothing.
const char *EXPORT(core_detokenize)(core *c, int32_t *tokens, size_t count) {
    const gnl_tokenizer *tokenizer = gnl_model_tokenizer(c->model);
    uint32_t spelled = gnl_tokenizer_describe(tokenizer).vocabulary, padded = gnl_model_describe(c->model)->vocabulary;
    size_t kept = 0, length = 0;
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)tokens[i] < spelled || (uint32_t)tokens[i] >= padded)
            tokens[kept++] = tokens[i];
    char *whole = gnl_detokenize(tokenizer, tokens, kept, &length, &c->error);
    const char *answer = whole ? core_answer(c, json_stringn(whole, length)) : NULL;
    gnl_free(whole);
    return answer;
}
