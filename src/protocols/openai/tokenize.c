// /tokenize, which llama.cpp's server added to OpenAI's routes.
#include "engine/reply.h"
#include "protocols/ignored.h"
#include "protocols/members.h"
#include "protocols/openai/openai.h"
#include "tokenizer/tokenizer.h"

static bool tokenize(protocol_request *request, const gnl_tokenizer *tokenizer, const json_t *body, token_budget budget,
                     api_error *error) {
    if (member(body, "with_pieces") && !json_is_false(member(body, "with_pieces")))
        return refuse_member("with_pieces", error);
    ignored_collect(&request->ignored, body, " content add_special parse_special with_pieces model ");
    span content = string_span(member(body, "content"));
    if (!content.data)
        return REFUSE(error, "content", GNL_ERROR_ARGUMENT, "\"content\" must be a string");
    bool add_special = false, parse_special = false;
    if (!member_flag(body, "add_special", &add_special, error) ||
        !member_flag(body, "parse_special", &parse_special, error))
        return false;
    unsigned flags = (add_special ? 0 : GNL_TOKENIZE_NO_BOS) | (parse_special ? GNL_TOKENIZE_CONTROL : 0);
    gnl_tokens tokens = {0};
    if (!tokenizer_encode(tokenizer, content, flags, budget, &tokens, &error->cause))
        return false;
    // As JSON values, millions of ids would take ten times the memory.
    text_add(&request->answer, "{\"tokens\":[");
    for (size_t i = 0; i < tokens.count; i++)
        text_printf(&request->answer, "%s%d", i ? "," : "", tokens.ids[i]);
    text_add(&request->answer, "]}");
    gnl_free(tokens.ids);
    return !request->answer.failed || FAIL_MEMORY(&error->cause);
}

static bool read_request(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    json_t *body = NULL;
    bool fine = members_parse(&body, desc->request_json, error) &&
                tokenize(request, engine->model->tokenizer, body, (token_budget){.cancelled = desc->cancelled}, error);
    json_decref(body);
    return fine;
}

const codec openai_tokenize = {.size = sizeof(protocol_request), .read = read_request};
