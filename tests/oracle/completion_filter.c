// Answers completion requests with no GPU: in place of a model, each case says which tokens to write.
//
//     completion_filter TOKENIZER < cases.json > results.json
//
// A case has "request", "template" and "tokens". Past those tokens it draws from what the mask allows, with a liking
// for "favourites". "restart" loses the device after every so many tokens.
#include "engine/reply.h"
#include "protocols/openai/errors.h"
#include "protocols/openai/openai.h"
#include "support/testing.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

enum { CONTEXT = 1 << 20 };

struct scheduler {
    const json_t *script, *favourites;
    json_t *prompt;
    uint32_t vocabulary, running;
    bool has_token, refused;
};

struct sequence {
    scheduler *owner;
    size_t written, end;
    uint64_t seed;
    uint32_t *mask;
};

scheduler_info scheduler_describe(const scheduler *s) {
    return (scheduler_info){.context = CONTEXT, .parallel = 1, .running = s->running};
}

sequence *sequence_create(scheduler *s, const sequence_desc *desc, gnl_error *error) {
    (void)error;
    json_array_clear(s->prompt);
    for (size_t i = 0; i < desc->count - desc->replied; i++)
        json_array_append_new(s->prompt, json_integer(desc->tokens[i]));
    sequence *q = malloc(sizeof *q);
    assert_non_null(q);
    s->running++;
    *q = (sequence){s, desc->replied, desc->replied + desc->max_tokens, desc->sampling.seed, NULL};
    return q;
}

void sequence_free(sequence *q) {
    if (!q)
        return;
    q->owner->running--;
    free(q->mask);
    free(q);
}

void sequence_allow(sequence *q, const uint32_t *mask) {
    size_t bytes = (q->owner->vocabulary + 31) / 32 * sizeof *mask;
    free(q->mask);
    q->mask = mask ? malloc(bytes) : NULL;
    if (q->mask)
        memcpy(q->mask, mask, bytes);
}

bool sequence_is_waiting(const sequence *q) {
    (void)q;
    return false;
}

void sequence_pause(sequence *q, bool paused) {
    (void)q, (void)paused;
}

uint32_t sequence_reused(const sequence *q) {
    (void)q;
    return 0;
}

static bool allows(const sequence *q, uint32_t token) {
    return !q->mask || q->mask[token / 32] >> token % 32 & 1;
}

static uint32_t token_at(const json_t *list, size_t index) {
    return (uint32_t)json_integer_value(json_array_get(list, index));
}

static uint32_t draw(const sequence *q) {
    const scheduler *s = q->owner;
    uint64_t state = q->seed * 1000003 + q->written;
    uint32_t token = 0, favourites = (uint32_t)json_array_size(s->favourites);
    for (uint32_t tries = 0; tries < 100 * s->vocabulary; tries++) {
        token = favourites && random_below(&state, 2) ? token_at(s->favourites, random_below(&state, favourites))
                                                      : random_below(&state, s->vocabulary);
        if (allows(q, token))
            break;
    }
    return token;
}

bool sequence_take(sequence *q, sampled_token *next, bool *ready, gnl_error *error) {
    scheduler *s = q->owner;
    *ready = s->has_token;
    s->has_token = false;
    if (!*ready)
        return true;
    uint32_t token = q->written < json_array_size(s->script) ? token_at(s->script, q->written) : draw(q);
    *next = (sampled_token){.token = (int32_t)token, .last = ++q->written == q->end};
    s->refused = !allows(q, token);
    return !s->refused || FAIL(error, GNL_ERROR_CANCELLED, "%zu", q->written - 1);
}

static json_t *answer(gnl_engine *engine, const json_t *job, uint64_t number) {
    scheduler s = {.script = json_object_get(job, "tokens"),
                   .favourites = json_object_get(job, "favourites"),
                   .prompt = json_array(),
                   .vocabulary = engine->model->info.vocabulary};
    engine->scheduler = &s;
    engine->chat_template = (char *)json_string_value(json_object_get(job, "template"));
    const protocol_desc desc = {.codec = &openai_chat,
                                .request_json = json_string_value(json_object_get(job, "request")),
                                .model_name = "model",
                                .random = number};
    api_error error = {0};
    json_t *out = json_array();
    protocol_request *request = protocol_prepare(engine, &desc, &error);
    bool done = false, fine = request && reply_submit(request->reply, &error);
    json_int_t restart = json_integer_value(json_object_get(job, "restart"));
    for (json_int_t written = 1; fine && !done; written++) {
        s.has_token = true;
        reply_advance(request->reply, 0);
        fine = protocol_poll(request, out, &done, &error);
        if (fine && !done && restart && written % restart == 0) {
            gnl_reply_detach(request->reply);
            fine = gnl_reply_resume(request->reply, engine, &error.cause);
        }
    }
    if (done && !request->stream)
        json_array_append_new(out, request->codec->whole(request));
    const char *ignored = request ? request->ignored.data : NULL;
    json_t *result =
        json_pack("{so so ss*}", "prompt", s.prompt, "out", out, "ignored", ignored && *ignored ? ignored : NULL);
    protocol_free(request);
    engine->scheduler = NULL;
    if (s.refused)
        json_object_set_new(result, "masked", json_loads(error.cause.message, JSON_DECODE_ANY, NULL));
    else if (!fine)
        json_object_update_new(result, api_error_json(&error, api_error_status(&error)));
    return result;
}

int main(int count, char **words) {
    gnl_error error = {.message = "usage: completion_filter TOKENIZER"};
    gnl_model model = {.tokenizer = count == 2 ? gnl_tokenizer_load(words[1], &error) : NULL};
    gnl_engine engine = {.model = &model, .context = CONTEXT};
    if (!model.tokenizer) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    model.info.vocabulary = tokenizer_size(model.tokenizer);
    json_t *cases = json_loadf(stdin, 0, NULL), *results = json_array();
    for (size_t i = 0; i < json_array_size(cases); i++)
        json_array_append_new(results, answer(&engine, json_array_get(cases, i), i));
    json_dumpf(results, stdout, JSON_COMPACT);
    json_decref(results);
    json_decref(cases);
    token_index_free(engine.index);
    gnl_tokenizer_free(model.tokenizer);
    return 0;
}
