#include "protocols/openai/embeddings.h"

#include "base/base64.h"
#include "engine/embedding.h"
#include "protocols/ignored.h"
#include "protocols/members.h"
#include "protocols/openai/openai.h"
#include "session/embedder.h"

#include <stdlib.h>

static bool check_members(embeddings_request *request, const gnl_model *model, json_t *body, api_error *error) {
    if (!embedder_check_use(model, false, &error->cause))
        return api_error_blame(error, "model", NULL);
    if (!member_count(body, "dimensions", 1, INT32_MAX, &request->dimensions, error))
        return false;
    if (!embedder_settle_dimensions(model, &request->dimensions, &error->cause))
        return api_error_blame(error, "dimensions", "unsupported_parameter");
    ignored_collect(&request->ignored, body, " input input_type model user encoding_format truncate dimensions ");
    return !member(body, "encoding_format") || member_is(body, "encoding_format", "float") ||
           member_is(body, "encoding_format", "base64") ||
           REFUSE(error, "encoding_format", GNL_ERROR_ARGUMENT, "\"encoding_format\" must be \"float\" or \"base64\"");
}

static bool refuse_ids(api_error *error) {
    return REFUSE(
        error, "input", GNL_ERROR_ARGUMENT,
        "\"input\" holds token ids, which clients often take from OpenAI's vocabulary; send text, as LangChain's "
        "OpenAIEmbeddings does with check_embedding_ctx_length=False, or start the server with --allow-token-ids "
        "if the ids are this model's");
}

static bool check_length(const embeddings_request *request, size_t index, token_budget budget, api_error *error) {
    size_t count = request->texts[index].count;
    if (request->truncate || !budget.context || count <= budget.context)
        return true;
    error_set(&error->cause, GNL_ERROR_LIMIT,
              "text %zu has %s%zu tokens, and the context holds %u; split it, send \"truncate\": true, or start the "
              "server with --truncate",
              index + 1, budget_is_exceeded(budget, count) ? "at least " : "", count, budget.context);
    return api_error_blame(error, "input", "context_length_exceeded");
}

static bool read_prompt(const gnl_model *model, const json_t *body, span *prompt, api_error *error) {
    const json_t *type = member(body, "input_type");
    if (type && !json_is_string(type))
        return REFUSE(error, "input_type", GNL_ERROR_ARGUMENT, "\"input_type\" must be a string, such as \"query\"");
    return prompts_choose(&model->prompts, json_string_value(type), prompt, &error->cause) ||
           api_error_blame(error, "input_type", NULL);
}

static bool read_texts(embeddings_request *request, const gnl_model *model, const embeddings_desc *desc,
                       const json_t *body, api_error *error) {
    size_t count = member_text_count(body, "input");
    if (count > EMBEDDINGS_MAX_INPUTS)
        return REFUSE(error, "input", GNL_ERROR_LIMIT, "\"input\" has %zu texts; send at most %d in one request", count,
                      EMBEDDINGS_MAX_INPUTS);
    span prompt = {0};
    if (!read_prompt(model, body, &prompt, error))
        return false;
    request->texts = calloc(count, sizeof *request->texts);
    if (!request->texts)
        return FAIL_MEMORY(&error->cause);
    request->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!desc->takes_ids && member_text_is_ids(body, "input", i))
            return refuse_ids(error);
        if (!member_text_after(prompt, body, "input", i, model, 0, desc->budget, &request->texts[i], error) ||
            !check_length(request, i, desc->budget, error))
            return false;
        request->tokens += request->texts[i].count;
    }
    return true;
}

bool embeddings_request_read(embeddings_request *request, const gnl_model *model, const embeddings_desc *desc,
                             api_error *error) {
    *request = (embeddings_request){.truncate = desc->truncate};
    json_t *body = NULL;
    bool read = members_parse(&body, desc->request_json, error) && check_members(request, model, body, error) &&
                member_flag(body, "truncate", &request->truncate, error) &&
                read_texts(request, model, desc, body, error);
    request->base64 = member_is(body, "encoding_format", "base64");
    json_decref(body);
    return read;
}

void embeddings_request_free(embeddings_request *request) {
    for (size_t i = 0; i < request->count; i++)
        free(request->texts[i].ids);
    free(request->texts);
    text_free(&request->ignored);
    *request = (embeddings_request){0};
}

static json_t *as_base64(const float *vector, uint32_t width) {
    text out = {0};
    base64_encode((span){(const char *)vector, width * sizeof *vector}, &out);
    json_t *string = out.failed ? NULL : json_string(text_string(&out));
    text_free(&out);
    return string;
}

static json_t *as_numbers(const float *vector, uint32_t width) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < width; i++) {
        if (json_array_append_new(list, json_real(vector[i]))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *embeddings_reply(const embeddings_request *request, const float *vectors, uint32_t width,
                         const char *model_name) {
    json_t *data = json_array();
    for (size_t i = 0; i < request->count; i++) {
        json_t *vector = (request->base64 ? as_base64 : as_numbers)(vectors + i * width, width);
        if (json_array_append_new(
                data, json_pack("{ss si so}", "object", "embedding", "index", (int)i, "embedding", vector))) {
            json_decref(data);
            return NULL;
        }
    }
    json_int_t tokens = (json_int_t)request->tokens;
    return json_pack("{ss so ss s{sI sI}}", "object", "list", "data", data, "model", model_name, "usage",
                     "prompt_tokens", tokens, "total_tokens", tokens);
}

// ---- The codec ----

typedef struct embeddings_job {
    protocol_request base;
    embeddings_request asked;
    float *vectors;
    uint32_t width;
    text model_name;
} embeddings_job;

static bool read_job(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    embeddings_job *job = (embeddings_job *)request;
    if (!embedding_check_engine(engine, error))
        return false;
    if (!engine->model->tokenizer)
        return REFUSE(error, "model", GNL_ERROR_ARGUMENT, "the request needs text; load the model with its tokenizer");
    const embeddings_desc how = {
        desc->request_json, {engine->embedding_context, desc->cancelled}, desc->truncate, desc->takes_ids};
    if (!embeddings_request_read(&job->asked, engine->model, &how, error))
        return false;
    job->width = job->asked.dimensions;
    job->vectors = calloc(job->asked.count + 1, job->width * sizeof *job->vectors);
    text_add(&request->ignored, text_string(&job->asked.ignored));
    text_add(&job->model_name, desc->model_name);
    if (!job->vectors || job->model_name.failed)
        return FAIL_MEMORY(&error->cause);
    const reply_texts texts = {job->asked.texts, job->vectors, job->asked.count, .truncate = job->asked.truncate,
                               .dimensions = job->width};
    request->reply = embedding_prepare(engine, texts, error);
    return request->reply != NULL;
}

static json_t *whole_reply(protocol_request *request) {
    embeddings_job *job = (embeddings_job *)request;
    job->asked.tokens = request->usage.prompt_tokens; // which leaves out what was cut
    return embeddings_reply(&job->asked, job->vectors, job->width, job->model_name.data);
}

static size_t whole_bytes(const protocol_request *request) {
    enum { NUMBER_BYTES = 12 };
    const embeddings_job *job = (const embeddings_job *)request;
    return job->asked.count * job->width * NUMBER_BYTES;
}

static void clear_job(protocol_request *request) {
    embeddings_job *job = (embeddings_job *)request;
    embeddings_request_free(&job->asked);
    free(job->vectors);
    text_free(&job->model_name);
}

const codec openai_embeddings = {.size = sizeof(embeddings_job),
                                 .read = read_job,
                                 .whole = whole_reply,
                                 .whole_bytes = whole_bytes,
                                 .clear = clear_job};
