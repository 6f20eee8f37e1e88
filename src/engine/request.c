#include "engine/request.h"

#include "base/numbers.h"
#include "chat/request.h"
#include "engine/engine.h"

#include <stdlib.h>

static bool check_shape(const gnl_reply_desc *desc, bool chat, api_error *error) {
    if ((desc->message_count && !desc->messages) || (desc->prompt_count && !desc->prompts) ||
        (desc->tool_count && !desc->tools) || (desc->bias_count && !desc->biases) || (desc->stop_count && !desc->stop))
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT,
                      "a list in the request is NULL, but has a count; give its items");
    if (chat == (desc->prompt_count > 0))
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the request has %s; give one of the two",
                      chat ? "both messages and prompts" : "neither messages nor prompts");
    if (MAX(desc->prompt_count, 1) > GNL_MAX_CHOICES / MAX(desc->choices, 1))
        return REFUSE(error, "choices", GNL_ERROR_LIMIT,
                      "the request asks for %zu times %u replies; ask for at most %d", MAX(desc->prompt_count, 1),
                      MAX(desc->choices, 1), GNL_MAX_CHOICES);
    return desc->top_logprobs <= GNL_MAX_TOP_LOGPROBS ||
           REFUSE(error, "top_logprobs", GNL_ERROR_LIMIT, "top_logprobs may be at most %d; lower it",
                  GNL_MAX_TOP_LOGPROBS);
}

bool request_check_engine(const gnl_engine *engine, bool needs_text, api_error *error) {
    if (engine->transcriber)
        return REFUSE(error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model only turns speech into text; give it a recording");
    if (!engine->scheduler && engine->model->info.writes_text)
        return REFUSE(error, "model", GNL_ERROR_ARGUMENT, "this engine gives only embeddings; create one for text");
    if (!engine->scheduler)
        return REFUSE(error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model has no output layer, so it cannot write text; use it for embeddings");
    return engine->model->tokenizer || !needs_text ||
           REFUSE(error, NULL, GNL_ERROR_ARGUMENT,
                  "messages, tools, schemas and stop strings need text; load the model with its tokenizer");
}

static bool copy_lists(reply_request *request, const gnl_reply_desc *desc, gnl_error *error) {
    if (!desc->stop_count && !desc->bias_count)
        return true;
    const char **stop = (const char **)arena_alloc(&request->memory, desc->stop_count, sizeof *stop);
    gnl_bias *biases = arena_alloc(&request->memory, desc->bias_count, sizeof *biases);
    if (!stop || !biases)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < desc->stop_count; i++)
        if (desc->stop[i] && !(stop[i] = arena_string(&request->memory, desc->stop[i], strlen(desc->stop[i]))))
            return FAIL_MEMORY(error);
    for (size_t i = 0; i < desc->bias_count; i++)
        biases[i] = desc->biases[i];
    request->asked.stop = stop;
    request->asked.biases = biases;
    return true;
}

static bool copy_settings(reply_request *request, const gnl_model *model, const gnl_reply_desc *desc,
                          gnl_error *error) {
    request->sampling = desc->sampling ? *desc->sampling : model->info.sampling;
    request->sampling.seed = desc->sampling ? desc->sampling->seed : request->random;
    request->asked = (gnl_reply_desc){.prompts = request->prompts,
                                      .prompt_count = MAX(desc->prompt_count, 1),
                                      .choices = MAX(desc->choices, 1),
                                      .sampling = &request->sampling,
                                      .presence_penalty = desc->presence_penalty,
                                      .frequency_penalty = desc->frequency_penalty,
                                      .bias_count = desc->bias_count,
                                      .max_tokens = desc->max_tokens,
                                      .stop_count = desc->stop_count,
                                      .ignore_end = desc->ignore_end,
                                      .raw_text = desc->raw_text,
                                      .logprobs = desc->logprobs,
                                      .top_logprobs = desc->top_logprobs,
                                      .no_cache = desc->no_cache,
                                      .cache_scope = desc->cache_scope};
    return copy_lists(request, desc, error);
}

static bool build_conversation(json_t **conversation, const gnl_reply_desc *desc, api_error *error) {
    if (!chat_body_build(conversation, desc->messages, desc->message_count, &error->cause))
        return false;
    if (!desc->tool_count)
        return true;
    json_t *tools = tools_list(desc, error);
    return tools && (json_object_set_new(*conversation, "tools", tools) == 0 || FAIL_MEMORY(&error->cause));
}

static bool read_rules(reply_rules *rules, const gnl_engine *engine, const gnl_reply_desc *desc,
                       const request_extras *extras, json_t *conversation, api_error *error) {
    const gnl_tokenizer *tokenizer = engine->model->tokenizer;
    rules->schema = json_incref(extras->schema);
    rules->schema_name = extras->schema_name ? extras->schema_name : "schema";
    if (desc->schema && !chat_schema_parse(&rules->schema, desc->schema, "the schema", &error->cause))
        return false;
    rules->json = desc->json || rules->schema;
    rules->lenient = extras->lenient_schema;
    const template_probe probe = {.tokenizer = tokenizer,
                                  .chat_template = engine->chat_template,
                                  .body = conversation,
                                  .budget.cancelled = extras->cancelled};
    return tools_read(&rules->tools, conversation, desc, &probe, error) &&
           reply_rules_settle(rules, tokenizer, desc->raw_text, error);
}

static bool check_length(gnl_tokens prompt, uint32_t context, const char *param, api_error *error) {
    if (prompt.count < context)
        return true;
    error_set(&error->cause, GNL_ERROR_LIMIT,
              "the prompt has %s%zu tokens, and the context holds %u with the reply; shorten it or raise the context",
              budget_is_exceeded((token_budget){.context = context}, prompt.count) ? "at least " : "", prompt.count,
              context);
    return api_error_blame(error, param, "context_length_exceeded");
}

static bool render_prompt(reply_request *request, const gnl_engine *engine, const gnl_reply_desc *desc,
                          const request_extras *extras, json_t *conversation, api_error *error) {
    enum { MOST_COUNTED_TOKENS = 1 << 24 };
    uint32_t limit = extras->only_counts ? MOST_COUNTED_TOKENS : engine->context;
    const gnl_chat_desc chat = {.messages = extras->conversation ? NULL : desc->messages,
                                .chat_template = engine->chat_template,
                                .thinking = desc->thinking};
    pictured_chat asked = {.tokenizer = engine->model->tokenizer,
                           .chat = &chat,
                           .extras = {.parsed = conversation,
                                      .budget = {limit, extras->cancelled},
                                      .prefill = &request->rules.prefill,
                                      .fence = request->rules.tools.offer.fence},
                           .inserted = request->rules.tools.offer.inserted,
                           .most_tokens = pictured_chat_room(engine->context, desc->max_tokens)};
    pictured_chat_use_model(&asked, engine->model);
    if (!pictured_chat_tokens(&asked, request->prompts, extras->only_counts ? NULL : &request->views, &error->cause))
        return api_error_blame(error, "messages", NULL);
    if (!request->prompts->count)
        return REFUSE(error, "messages", GNL_ERROR_ARGUMENT,
                      "the chat template made an empty prompt; give a message that has content");
    return check_length(*request->prompts, limit, "messages", error);
}

static bool copy_prompts(reply_request *request, const gnl_reply_desc *desc, uint32_t context, api_error *error) {
    for (size_t i = 0; i < desc->prompt_count; i++) {
        gnl_tokens given = desc->prompts[i];
        if (!given.ids || !given.count)
            return REFUSE(error, "prompt", GNL_ERROR_ARGUMENT, "the prompt is empty; give at least one token");
        if (!check_length(given, context, "prompt", error))
            return false;
        request->prompts[i] = (gnl_tokens){malloc(given.count * sizeof *given.ids), given.count};
        if (!request->prompts[i].ids)
            return FAIL_MEMORY(&error->cause);
        memcpy(request->prompts[i].ids, given.ids, given.count * sizeof *given.ids);
    }
    return true;
}

bool request_read(reply_request *request, const gnl_engine *engine, const gnl_reply_desc *desc,
                  const request_extras *extras, api_error *error) {
    bool chat = desc->message_count || extras->conversation;
    bool needs_text = chat || desc->stop_count || desc->tool_count || desc->schema || desc->json;
    json_t *conversation = json_incref(extras->conversation);
    request->random = extras->random;
    request->has_tokenizer = engine->model->tokenizer != NULL;
    bool fine = check_shape(desc, chat, error) && request_check_engine(engine, needs_text, error) &&
                copy_settings(request, engine->model, desc, &error->cause) &&
                (conversation || build_conversation(&conversation, desc, error)) &&
                read_rules(&request->rules, engine, desc, extras, conversation, error) &&
                (chat ? render_prompt(request, engine, desc, extras, conversation, error)
                      : copy_prompts(request, desc, engine->context, error));
    json_decref(conversation);
    return fine;
}

void request_free(reply_request *request) {
    for (size_t i = 0; i < GNL_MAX_CHOICES; i++)
        free(request->prompts[i].ids);
    prompt_views_free(&request->views);
    reply_rules_free(&request->rules);
    arena_free(&request->memory);
}
