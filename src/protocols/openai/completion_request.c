#include "base/numbers.h"
#include "chat/messages.h"
#include "engine/reply.h"
#include "protocols/members.h"
#include "protocols/openai/completion.h"
#include "protocols/openai/parameter_names.h"
#include "protocols/openai/parameters.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Of a reply that is not streamed, alternatives included. Each takes over 500 bytes until the reply is written.
enum { MOST_HELD_LOGPROBS = 1 << 18 };

static bool is_text_and_pictures(const json_t *content) {
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_array_get(content, i);
        if (!json_is_string(member(part, "text")) && !json_is_string(member(part, "refusal")) &&
            !member(part, "image_url"))
            return false;
    }
    return !content || json_is_string(content) || json_is_array(content);
}

static bool check_content(const json_t *message, size_t index, gnl_error *error) {
    // A template would drop these without a word.
    static const char unread[][8] = {"images", "audio"};
    for (size_t i = 0; i < COUNT_OF(unread); i++) {
        const json_t *value = member(message, unread[i]);
        if (json_array_size(value) || json_object_size(value))
            return FAIL(error, GNL_ERROR_UNSUPPORTED,
                        "messages[%zu].%s is not supported; put text and pictures in \"content\"", index, unread[i]);
    }
    return is_text_and_pictures(member(message, "content")) ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "messages[%zu].content holds something other than text and pictures; give a string, or parts of type "
                "\"text\" or \"image_url\"",
                index);
}

static bool check_messages(const json_t *messages, api_error *error) {
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (!check_content(json_array_get(messages, i), i, &error->cause))
            return api_error_blame(error, "messages", NULL);
    return true;
}

// Agents send results as they finish. Most templates print no ids, so a model pairs them with their calls by place.
static void order_results(json_t *messages, size_t first, const json_t *calls) {
    size_t count = 0;
    while (count < MIN(json_array_size(calls), TOOLS_MAX) && has_role(json_array_get(messages, first + count), "tool"))
        count++;
    for (size_t place = first; place < first + count; place++) {
        const json_t *id = member(json_array_get(calls, place - first), "id");
        size_t found = place;
        while (found < first + count && !json_equal(member(json_array_get(messages, found), "tool_call_id"), id))
            found++;
        if (found == first + count)
            continue;
        json_t *displaced = json_incref(json_array_get(messages, place));
        json_array_set(messages, place, json_array_get(messages, found));
        json_array_set_new(messages, found, displaced);
    }
}

// Free each of the `prompts` even if this fails.
static bool read_prompts(gnl_reply_desc *asked, gnl_tokens *prompts, const json_t *body, const gnl_engine *engine,
                         const protocol_desc *desc, api_error *error) {
    size_t count = member_text_count(body, "prompt");
    if (count > GNL_MAX_CHOICES / asked->choices)
        return REFUSE(error, "prompt", GNL_ERROR_LIMIT,
                      "\"prompt\" and \"n\" ask for %zu times %u replies; ask for at most %d in one request", count,
                      asked->choices, GNL_MAX_CHOICES);
    const token_budget budget = {engine->context, desc->cancelled};
    asked->prompts = prompts;
    while (asked->prompt_count < count) {
        size_t index = asked->prompt_count++;
        if (!member_text(body, "prompt", index, engine->model, desc->control ? GNL_TOKENIZE_CONTROL : 0, budget,
                         &prompts[index], error))
            return false;
        // The engine refuses that one, so the rest need no work.
        if (prompts[index].count >= engine->context)
            break;
    }
    return true;
}

// Without "max_tokens" nearly every reply ends long before the limit, so that is not refused.
static bool limit_logprobs(gnl_reply_desc *asked, uint32_t context, api_error *error) {
    uint32_t choices = (uint32_t)MAX(asked->prompt_count, 1) * asked->choices;
    uint32_t most = MOST_HELD_LOGPROBS / (asked->top_logprobs + 1) / choices;
    if (!asked->logprobs || context <= most)
        return true;
    asked->max_tokens = asked->max_tokens ? asked->max_tokens : most;
    return asked->max_tokens <= most ||
           REFUSE(error, "max_tokens", GNL_ERROR_LIMIT,
                  "a reply that is not streamed holds at most %d logprobs, which here is %u tokens for each choice; "
                  "lower \"max_tokens\" to that, or set \"stream\"",
                  MOST_HELD_LOGPROBS, most);
}

static bool prepare_reply(protocol_request *request, gnl_engine *engine, const parameters *asked,
                          const completion_body *given, const protocol_desc *desc, api_error *error) {
    json_t *messages = member(given->json, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        order_results(messages, i + 1, member(json_array_get(messages, i), "tool_calls"));
    const request_extras extras = {.conversation = given->chat ? given->json : NULL,
                                   .schema = asked->schema,
                                   .lenient_schema = !asked->strict,
                                   .schema_name = given->schema_name,
                                   .only_counts = given->only_counts,
                                   .random = desc->random,
                                   .arrived = desc->arrived,
                                   .cancelled = desc->cancelled};
    request->reply = reply_prepare(engine, &asked->desc, &extras, error);
    request->stream = asked->stream;
    if (!request->reply && strcmp(error->param, "schema") == 0)
        api_error_blame(error, "response_format", NULL);
    return request->reply != NULL;
}

bool completion_prepare(protocol_request *request, gnl_engine *engine, const completion_body *given,
                        const protocol_desc *desc, api_error *error) {
    const gnl_model_info *model = &engine->model->info;
    json_t *body = given->json;
    parameters asked = {0};
    gnl_tokens prompts[GNL_MAX_CHOICES] = {0};
    bool fine = request_check_engine(engine, true, error) &&
                parameter_names_sort(body, given->chat, model->sampling.repeat_penalty, &request->ignored, error) &&
                parameters_read(&asked, body, given->chat, model, desc->random, error) &&
                (given->chat ? check_messages(member(body, "messages"), error)
                             : read_prompts(&asked.desc, prompts, body, engine, desc, error)) &&
                (asked.stream || limit_logprobs(&asked.desc, engine->context, error)) &&
                prepare_reply(request, engine, &asked, given, desc, error);
    for (size_t i = 0; i < GNL_MAX_CHOICES; i++)
        free(prompts[i].ids);
    free(asked.biases);
    return fine;
}

static bool make_envelope(completion *c, const protocol_desc *desc, api_error *error) {
    char id[32];
    snprintf(id, sizeof id, "%s-%016" PRIx64, c->chat ? "chatcmpl" : "cmpl", desc->random);
    const char *chat_kind = c->base.stream ? "chat.completion.chunk" : "chat.completion";
    c->envelope = json_pack("{ss ss sI ss}", "id", id, "object", c->chat ? chat_kind : "text_completion", "created",
                            (json_int_t)desc->created, "model", desc->model_name);
    return c->envelope || REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the model's name is not valid UTF-8; rename it");
}

bool completion_read(completion *c, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    completion_body body = {.chat = c->chat, .schema_name = "response_format.json_schema.schema"};
    bool fine = members_parse(&body.json, desc->request_json, error) &&
                completion_prepare(&c->base, engine, &body, desc, error) && make_envelope(c, desc, error);
    c->logprobs = fine && c->base.reply->request.asked.logprobs;
    c->include_usage = json_is_true(member(member(body.json, "stream_options"), "include_usage"));
    json_decref(body.json);
    return fine;
}
