// The exports that use a loaded model.
#include "base/numbers.h"
#include "engine.h"
#include "platform/platform.h"
#include "protocols/openai/openai.h"

#include <stdlib.h>
#include <time.h>

static bool can_write(engine *e) {
    return e->session || FAIL(&e->error, GNL_ERROR_UNSUPPORTED,
                              "this model has no output layer, so it cannot write text; use embeddings.create");
}

const char *EXPORT(engine_request)(engine *e, bool chat, const char *request, const char *model_name) {
    const protocol_desc desc = {.codec = chat ? &openai_chat : &openai_completions,
                                .request_json = request,
                                .model_name = model_name,
                                .random = platform_random(),
                                .created = (int64_t)time(NULL),
                                .arrived = platform_seconds()};
    api_error error = {0};
    if (!can_write(e))
        return NULL;
    e->request = protocol_prepare(e->session->engine, &desc, &error);
    e->error = error.cause;
    if (e->request)
        ignored_log_names(&e->ignored, text_string(&e->request->ignored), gpu_logger(e->device));
    return engine_status(e->request);
}

// After a lost device, the reply goes on in the new one's engine.
const char *EXPORT(engine_start_reply)(engine *e) {
    e->request->reply->engine = e->session->engine;
    return engine_status(gnl_reply_submit(e->request->reply, &e->error));
}

const char *EXPORT(engine_poll_reply)(engine *e) {
    protocol_request *request = e->request;
    json_t *out = json_array();
    bool done = false;
    api_error error = {0};
    if (gnl_engine_poll(e->session->engine, &error.cause) && protocol_poll(request, out, &done, &error) &&
        (!done || request->stream || json_array_append_new(out, request->codec->whole(request)) == 0 ||
         FAIL_MEMORY(&error.cause)))
        return engine_answer(e, json_pack("{so sb}", "out", out, "done", done));
    e->error = error.cause;
    json_decref(out);
    return NULL;
}

// Ends a reply or an evaluation, finished or not.
void EXPORT(engine_stop)(engine *e) {
    protocol_free(e->request);
    if (e->session)
        gnl_session_truncate(e->session, UINT32_MAX);
    gpu_readback_free(e->device, e->logits);
    e->request = NULL;
    e->logits = NULL;
}

const char *EXPORT(engine_tokenize)(engine *e, const char *bytes, size_t length, bool special) {
    gnl_tokens tokens;
    if (!gnl_tokenize(e->model->tokenizer, bytes, length, special ? 0 : GNL_TOKENIZE_NO_BOS, &tokens, &e->error))
        return NULL;
    json_t *list = json_array();
    bool listed = true;
    for (size_t i = 0; listed && i < tokens.count; i++)
        listed = json_array_append_new(list, json_integer(tokens.ids[i])) == 0;
    free(tokens.ids);
    if (!listed)
        json_decref(list);
    return engine_answer(e, listed ? list : NULL);
}

const char *EXPORT(engine_detokenize)(engine *e, const int32_t *tokens, size_t count) {
    reply_text *reply = reply_text_create(e->model->tokenizer, -1, NULL, 0, &e->error);
    text whole = {0};
    bool fine = reply != NULL, stopped = false;
    for (size_t i = 0; fine && i < count; i++) {
        span part = span_of("");
        fine = model_check_token(e->model, tokens[i], &e->error) &&
               reply_text_add(reply, tokens[i], i + 1 == count, &part, &stopped, &e->error);
        text_append(&whole, part.data, part.length);
    }
    const char *answer =
        fine ? engine_answer(e, whole.failed ? NULL : json_stringn(text_string(&whole), whole.length)) : NULL;
    reply_text_free(reply);
    text_free(&whole);
    return answer;
}

// Queues the next step of an evaluation, whose first `done` tokens have run. Answers with its number of rows.
const char *EXPORT(engine_queue_logits)(engine *e, const int32_t *tokens, uint32_t count, uint32_t done) {
    if (!can_write(e) || !scheduler_check_tokens(e->session->engine->scheduler, tokens, count, 0, &e->error))
        return NULL;
    runner *r = session_lend_runner(e->session);
    uint32_t rows = MIN(r->logits_batch, count - done);
    gpu_readback_free(e->device, e->logits);
    e->logits = gpu_readback_create(e->device, (uint64_t)rows * e->model->info.vocabulary * sizeof(float), &e->error);
    if (!e->logits || !runner_queue_all_logits(
                          r, &(step_part){.tokens = tokens + done, .position = done, .count = rows, .length = count},
                          &r->queue.result, &e->error))
        return NULL;
    r->queue.readback = e->logits;
    return engine_answer(e, json_integer(rows));
}

// Answers with the address of the step's logits, or 0 until they have arrived.
const char *EXPORT(engine_poll_logits)(engine *e) {
    if (!replay_advance(&e->session->engine->scheduler->runner.queue, e->device, &e->error))
        return NULL;
    return engine_answer(e, json_integer((json_int_t)(uintptr_t)gpu_readback_data(e->device, e->logits)));
}
