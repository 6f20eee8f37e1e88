#include "protocols/cohere/rerank.h"

#include "base/numbers.h"
#include "base/order.h"
#include "engine/embedding.h"
#include "protocols/ignored.h"
#include "protocols/members.h"
#include "session/rerank.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { RERANK_MAX_DOCUMENTS = 10000 };

typedef struct rerank_request {
    rerank_pairs pairs;
    json_t *texts; // of the documents, if the reply is to repeat them
    uint32_t top_n;
    uint64_t id;
    text model_name;
} rerank_request;

static bool read_documents(rerank_request *request, json_t *documents, api_error *error) {
    size_t count = json_array_size(documents);
    if (!count)
        return REFUSE(error, "documents", GNL_ERROR_ARGUMENT, "\"documents\" must be a list of at least one text");
    if (count > RERANK_MAX_DOCUMENTS)
        return REFUSE(error, "documents", GNL_ERROR_LIMIT,
                      "\"documents\" has %zu texts; send at most %d in one request", count, RERANK_MAX_DOCUMENTS);
    for (size_t i = 0; i < count; i++) {
        json_t *document = json_array_get(documents, i);
        json_t *content = json_is_object(document) ? json_object_get(document, "text") : document;
        if (!json_is_string(content))
            return REFUSE(error, "documents", GNL_ERROR_ARGUMENT,
                          "document %zu must be a string, or an object with one as its \"text\"", i + 1);
        if (!rerank_add(&request->pairs, string_span(content), &error->cause))
            return api_error_blame(error, "documents",
                                   error->cause.status == GNL_ERROR_LIMIT ? "context_length_exceeded" : NULL);
        if (request->texts && json_array_append(request->texts, content))
            return FAIL_MEMORY(&error->cause);
    }
    return true;
}

static bool read_body(rerank_request *request, const gnl_model *model, rerank_desc how, json_t *body,
                      api_error *error) {
    const json_t *query = member(body, "query"), *fields = member(body, "rank_fields");
    bool repeats = false;
    if (!json_is_string(query))
        return REFUSE(error, "query", GNL_ERROR_ARGUMENT, "\"query\" must be a string");
    if (json_array_size(fields) > 1 ||
        (json_array_size(fields) && !span_is(string_span(json_array_get(fields, 0)), "text")))
        return refuse_member("rank_fields", error);
    how.query = string_span(query);
    how.truncate |= member(body, "max_tokens_per_doc") != NULL;
    if (!member_count(body, "top_n", 1, INT32_MAX, &request->top_n, error) ||
        !member_count(body, "max_tokens_per_doc", 1, INT32_MAX, &how.document_tokens, error) ||
        !member_flag(body, "truncate", &how.truncate, error) || !member_flag(body, "return_documents", &repeats, error))
        return false;
    if (repeats && !(request->texts = json_array()))
        return FAIL_MEMORY(&error->cause);
    if (!rerank_begin(&request->pairs, model, &how, &error->cause))
        return api_error_blame(error, model->info.reranks ? "query" : "model", NULL);
    return read_documents(request, json_object_get(body, "documents"), error);
}

// `context` is the embedder's. Free the request even if this fails.
static bool rerank_request_read(rerank_request *request, const gnl_model *model, uint32_t context,
                                const protocol_desc *desc, text *ignored, api_error *error) {
    *request = (rerank_request){.top_n = INT32_MAX, .id = desc->random};
    const rerank_desc how = {.budget = {context, desc->cancelled}, .truncate = desc->truncate};
    json_t *body = NULL;
    bool read = members_parse(&body, desc->request_json, error) && read_body(request, model, how, body, error);
    if (read)
        ignored_collect(ignored, body,
                        " model query documents top_n return_documents max_tokens_per_doc rank_fields truncate user ");
    json_decref(body);
    text_add(&request->model_name, desc->model_name);
    return read && (!request->model_name.failed || FAIL_MEMORY(&error->cause));
}

static void rerank_request_free(rerank_request *request) {
    rerank_free(&request->pairs);
    json_decref(request->texts);
    text_free(&request->model_name);
    *request = (rerank_request){0};
}

static json_t *result_of(const rerank_request *request, size_t index, float score) {
    json_t *result = json_pack("{si sf}", "index", (int)index, "relevance_score", score);
    if (!request->texts ||
        json_object_set_new(result, "document", json_pack("{sO}", "text", json_array_get(request->texts, index))) == 0)
        return result;
    json_decref(result);
    return NULL;
}

static json_t *rerank_reply(const rerank_request *request, const float *scores) {
    const rerank_pairs *pairs = &request->pairs;
    size_t *order = order_by_score(scores, pairs->count);
    json_t *results = order ? json_array() : NULL;
    for (size_t i = 0; results && i < MIN(pairs->count, request->top_n); i++) {
        if (json_array_append_new(results, result_of(request, order[i], scores[order[i]]))) {
            json_decref(results);
            results = NULL;
        }
    }
    free(order);
    json_int_t tokens = 0;
    for (size_t i = 0; i < pairs->count; i++)
        tokens += (json_int_t)pairs->items[i].count;
    char id[32];
    snprintf(id, sizeof id, "rerank-%016" PRIx64, request->id);
    return json_pack("{ss ss so s{s{sI}} s{sI sI}}", "id", id, "model", text_string(&request->model_name), "results",
                     results, "meta", "tokens", "input_tokens", tokens, "usage", "prompt_tokens", tokens,
                     "total_tokens", tokens);
}

// ---- The codec ----

typedef struct rerank_job {
    protocol_request base;
    rerank_request asked;
    float *scores;
} rerank_job;

static bool read_job(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    rerank_job *job = (rerank_job *)request;
    if (!rerank_request_read(&job->asked, engine->model, engine->embedding_context, desc, &request->ignored, error))
        return false;
    const rerank_pairs *pairs = &job->asked.pairs;
    job->scores = calloc(pairs->count, sizeof *job->scores);
    if (!job->scores)
        return FAIL_MEMORY(&error->cause);
    request->reply =
        embedding_prepare(engine, (reply_texts){pairs->items, job->scores, pairs->count, .pairs = true}, error);
    return request->reply != NULL;
}

static json_t *whole_reply(protocol_request *request) {
    const rerank_job *job = (rerank_job *)request;
    return rerank_reply(&job->asked, job->scores);
}

static size_t whole_bytes(const protocol_request *request) {
    enum { RESULT_BYTES = 64 };
    const rerank_request *asked = &((const rerank_job *)request)->asked;
    size_t bytes = asked->pairs.count * RESULT_BYTES;
    for (size_t i = 0; i < json_array_size(asked->texts); i++)
        bytes += json_string_length(json_array_get(asked->texts, i));
    return bytes;
}

static void clear_job(protocol_request *request) {
    rerank_job *job = (rerank_job *)request;
    rerank_request_free(&job->asked);
    free(job->scores);
}

const codec cohere_rerank = {
    .size = sizeof(rerank_job), .read = read_job, .whole = whole_reply, .whole_bytes = whole_bytes, .clear = clear_job};
