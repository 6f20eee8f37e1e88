// The exports that use a loaded model.
#include "base/numbers.h"
#include "core.h"
#include "platform/platform.h"
#include "protocols/openai/openai.h"

#include <stdlib.h>
#include <time.h>

static bool can_write(core *c) {
    return c->session ||
           FAIL(&c->error, GNL_ERROR_UNSUPPORTED, "this model %s",
                c->model->info.transcribes ? "only turns speech into text; use audio.transcriptions.create"
                                           : "has no output layer, so it cannot write text; use embeddings.create");
}

const char *EXPORT(core_request)(core *c, bool chat, const char *request, const char *model_name) {
    const protocol_desc desc = {.codec = chat ? &openai_chat : &openai_completions,
                                .request_json = request,
                                .model_name = model_name,
                                .random = platform_random(),
                                .created = (int64_t)time(NULL),
                                .arrived = platform_seconds()};
    api_error error = {0};
    if (!can_write(c))
        return NULL;
    c->request = protocol_prepare(c->session->engine, &desc, &error);
    c->error = error.cause;
    if (c->request)
        ignored_log_names(&c->ignored, text_string(&c->request->ignored), gpu_logger(c->device));
    return core_status(c->request);
}

// After a lost device, the reply goes on in the new one's engine.
const char *EXPORT(core_start_reply)(core *c) {
    c->request->reply->engine = c->session->engine;
    return core_status(gnl_reply_submit(c->request->reply, &c->error));
}

const char *EXPORT(core_poll_reply)(core *c) {
    protocol_request *request = c->request;
    json_t *out = json_array();
    bool done = false;
    api_error error = {0};
    if (gnl_engine_poll(c->session->engine, &error.cause) && protocol_poll(request, out, &done, &error) &&
        (!done || request->stream || json_array_append_new(out, request->codec->whole(request)) == 0 ||
         FAIL_MEMORY(&error.cause)))
        return core_answer(c, json_pack("{so sb}", "out", out, "done", done));
    c->error = error.cause;
    json_decref(out);
    return NULL;
}

// Ends a reply or an evaluation, finished or not.
void EXPORT(core_stop)(core *c) {
    protocol_free(c->request);
    if (c->session)
        gnl_session_truncate(c->session, UINT32_MAX);
    gpu_readback_free(c->device, c->logits);
    c->request = NULL;
    c->logits = NULL;
}

const char *EXPORT(core_tokenize)(core *c, const char *bytes, size_t length, bool special) {
    gnl_tokens tokens;
    if (!gnl_tokenize(c->model->tokenizer, bytes, length, special ? 0 : GNL_TOKENIZE_NO_BOS, &tokens, &c->error))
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

const char *EXPORT(core_detokenize)(core *c, const int32_t *tokens, size_t count) {
    reply_text *reply = reply_text_create(c->model->tokenizer, -1, NULL, 0, &c->error);
    text whole = {0};
    bool fine = reply != NULL, stopped = false;
    for (size_t i = 0; fine && i < count; i++) {
        span part = span_of("");
        fine = model_check_token(c->model, tokens[i], &c->error) &&
               reply_text_add(reply, tokens[i], i + 1 == count, &part, &stopped, &c->error);
        text_append(&whole, part.data, part.length);
    }
    const char *answer =
        fine ? core_answer(c, whole.failed ? NULL : json_stringn(text_string(&whole), whole.length)) : NULL;
    reply_text_free(reply);
    text_free(&whole);
    return answer;
}

// Queues the next step of an evaluation, whose first `done` tokens have run. Answers with its number of rows.
const char *EXPORT(core_queue_logits)(core *c, const int32_t *tokens, uint32_t count, uint32_t done) {
    if (!can_write(c) || !scheduler_check_tokens(c->session->engine->scheduler, tokens, count, 0, &c->error))
        return NULL;
    runner *r = session_lend_runner(c->session);
    uint32_t rows = MIN(r->logits_batch, count - done);
    gpu_readback_free(c->device, c->logits);
    c->logits = gpu_readback_create(c->device, (uint64_t)rows * c->model->info.vocabulary * sizeof(float), &c->error);
    if (!c->logits || !runner_queue_all_logits(
                          r, &(step_part){.tokens = tokens + done, .position = done, .count = rows, .length = count},
                          &r->queue.result, &c->error))
        return NULL;
    r->queue.readback = c->logits;
    return core_answer(c, json_integer(rows));
}

// Answers with the address of the step's logits, or 0 until they have arrived.
const char *EXPORT(core_poll_logits)(core *c) {
    if (!replay_advance(&c->session->engine->scheduler->runner.queue, c->device, &c->error))
        return NULL;
    return core_answer(c, json_integer((json_int_t)(uintptr_t)gpu_readback_data(c->device, c->logits)));
}
