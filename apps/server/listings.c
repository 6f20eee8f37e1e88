#define _DEFAULT_SOURCE
#include "server/listings.h"

#include "base/digest.h"
#include "base/json_values.h"
#include "base/numbers.h"
#include "protocols/ollama/ollama.h"

#include <inttypes.h>
#include <time.h>

static json_t *meta_of(const json_t *listing, const char *name) {
    return json_object_get(json_object_get(listing, "meta"), name);
}

static json_t *created_at(const json_t *listing) {
    return ollama_time(json_integer_value(json_object_get(listing, "created")));
}

// Takes the reply. NULL stands for a lone model that is still loading.
static enum MHD_Result respond(exchange *request, json_t *reply) {
    if (!reply) {
        api_error error = {.code = "loading"};
        error_set(&error.cause, GNL_ERROR_DEVICE, "the model is loading; try again in a moment");
        return exchange_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, &error);
    }
    text body = {0};
    json_append(&body, reply);
    json_decref(reply);
    return exchange_respond_text(request, MHD_HTTP_OK, "application/json", &body);
}

// Makes a protocol's form of a model's listing.
typedef json_t *listing_form(json_t *listing);

static json_t *describe(const exchange *request, uint32_t model, listing_form *form) {
    json_t *listing = relay_listing(request->server->relay, model);
    json_t *described = listing ? form(listing) : NULL;
    json_decref(listing);
    return described;
}

// A form may leave a model out, with JSON's null.
static json_t *describe_all(const exchange *request, listing_form *form) {
    json_t *all = json_array();
    for (uint32_t i = 0; all && i < request->server->desc->model_count; i++) {
        json_t *described = describe(request, i, form);
        if (!json_is_null(described) && json_array_append_new(all, described) != 0) {
            json_decref(all);
            all = NULL;
        }
    }
    return all;
}

// ---- OpenAI and Anthropic, whose members do not clash ----

static json_t *as_model(json_t *listing) {
    json_object_set_new(listing, "type", json_string("model"));
    json_object_set(listing, "display_name", json_object_get(listing, "id"));
    json_object_set_new(listing, "created_at", created_at(listing));
    return json_incref(listing);
}

enum MHD_Result listings_answer_models(exchange *request, const char *path) {
    const server_desc *desc = request->server->desc;
    const char *wanted = path_without_version(path) + strlen("/models");
    if (strlen(wanted) <= 1)
        return respond(request, json_pack("{ss so sb ss ss}", "object", "list", "data", describe_all(request, as_model),
                                          "has_more", false, "first_id", desc->models[0].name, "last_id",
                                          desc->models[desc->model_count - 1].name));
    api_error error = {0};
    uint32_t model = 0;
    unsigned refusal = target_find(desc, span_of(wanted + 1), &model, &error);
    return refusal ? exchange_refuse(request, refusal, &error) : respond(request, describe(request, model, as_model));
}

// ---- Ollama ----

static json_t *details_of(const json_t *listing) {
    double millions = json_number_value(meta_of(listing, "n_params")) / 1e6;
    json_t *size = millions < 1000 ? json_sprintf("%.2fM", millions) : json_sprintf("%.1fB", millions / 1000);
    json_t *family = meta_of(listing, "architecture");
    return json_pack("{ss sO sO s[O] so sO}", "parent_model", "", "format", meta_of(listing, "format"), "family",
                     family, "families", family, "parameter_size", size, "quantization_level",
                     meta_of(listing, "quantization"));
}

// Clients only tell models apart by it, and reading all the weights would take long.
static json_t *digest_for(const json_t *listing) {
    text identity = {0};
    text_printf(&identity, "%s %.0f %.0f", json_string_value(json_object_get(listing, "id")),
                json_number_value(meta_of(listing, "size")), json_number_value(json_object_get(listing, "created")));
    uint64_t words[DIGEST_WORDS];
    digest_of(text_string(&identity), identity.length, words);
    text_free(&identity);
    char digits[4 * 16 + 1];
    snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, words[0], words[1],
             words[2], words[3]);
    return json_string(digits);
}

static json_t *as_tag(json_t *listing) {
    json_t *name = json_object_get(listing, "id");
    return json_pack("{sO sO so sO so so}", "name", name, "model", name, "modified_at", created_at(listing), "size",
                     meta_of(listing, "size"), "digest", digest_for(listing), "details", details_of(listing));
}

// For a model that stays for ever, Ollama too gives a far date.
static json_t *as_process(json_t *listing) {
    static const json_int_t year_2300 = 10413792000;
    if (!json_is_true(meta_of(listing, "loaded")))
        return json_null();
    json_t *process = as_tag(listing), *expires = meta_of(listing, "expires");
    json_object_del(process, "modified_at");
    json_object_set(process, "size", meta_of(listing, "gpu_bytes"));
    json_object_set(process, "size_vram", meta_of(listing, "gpu_bytes"));
    json_object_set(process, "context_length", meta_of(listing, "n_ctx"));
    json_object_set_new(process, "expires_at", ollama_time(expires ? json_integer_value(expires) : year_2300));
    return process;
}

// Clients size their prompts by the context length, so it is the one that is served.
static json_t *as_shown(json_t *listing) {
    static const char *const abilities[][2] = {
        {"completions", "completion"}, {"completions", "tools"}, {"vision", "vision"}, {"embeddings", "embedding"}};
    json_t *capabilities = json_array();
    for (size_t i = 0; i < COUNT_OF(abilities); i++)
        if (json_is_true(meta_of(listing, abilities[i][0])))
            json_array_append_new(capabilities, json_string(abilities[i][1]));
    const char *family = json_string_value(meta_of(listing, "architecture"));
    json_t *info = json_pack("{ss sO sO s+O s+O}", "general.architecture", family, "general.basename",
                             json_object_get(listing, "id"), "general.parameter_count", meta_of(listing, "n_params"),
                             family, ".context_length", meta_of(listing, "n_ctx"), family, ".embedding_length",
                             meta_of(listing, "n_embd"));
    return json_pack("{ss ss ss so so so so}", "modelfile", "", "parameters", "", "template", "", "details",
                     details_of(listing), "model_info", info, "capabilities", capabilities, "modified_at",
                     created_at(listing));
}

enum MHD_Result listings_answer_tags(exchange *request, const char *path) {
    (void)path;
    return respond(request, json_pack("{so}", "models", describe_all(request, as_tag)));
}

enum MHD_Result listings_answer_ps(exchange *request, const char *path) {
    (void)path;
    return respond(request, json_pack("{so}", "models", describe_all(request, as_process)));
}

enum MHD_Result listings_answer_show(exchange *request, const char *path) {
    (void)path;
    api_error error = {0};
    target found;
    span body = {request->ticket.body.data, request->ticket.body.length};
    unsigned refusal = target_read(request->server->desc, NULL, body, &found, &error);
    return refusal ? exchange_refuse(request, refusal, &error)
                   : respond(request, describe(request, found.model, as_shown));
}

static bool asks_for_no_reply(span body) {
    enum { LONGEST_BODY = 4096 };
    json_t *asked = body.length <= LONGEST_BODY ? json_loadb(body.data, body.length, 0, NULL) : NULL;
    const json_t *prompt = member(asked, "prompt"), *messages = member(asked, "messages");
    bool is_empty = json_is_object(asked) && (!prompt || member_is(asked, "prompt", "")) &&
                    (!messages || (json_is_array(messages) && !json_array_size(messages)));
    json_decref(asked);
    return is_empty;
}

// Programs send this to free the GPU. A worker could answer it only after loading its model, in the place of others.
static json_t *reply_if_unloaded_already(const exchange *request) {
    const endpoint *asked = request->route.endpoint;
    span body = {request->ticket.body.data, request->ticket.body.length};
    target found;
    if (asked->protocol != &ollama_protocol || asked->needs != NEEDS_TEXT || !asks_for_no_reply(body) ||
        target_read(request->server->desc, asked, body, &found, &(api_error){0}) || found.keep_alive_seconds > 0)
        return NULL;
    json_t *listing = relay_listing(request->server->relay, found.model), *reply = NULL;
    bool is_chat = asked->codec == &ollama_chat;
    if (json_is_false(meta_of(listing, "loaded")))
        reply = json_pack("{sO so so sb ss}", "model", json_object_get(listing, "id"), "created_at",
                          ollama_time(time(NULL)), is_chat ? "message" : "response",
                          is_chat ? json_pack("{ss ss}", "role", "assistant", "content", "") : json_string(""), "done",
                          true, "done_reason", "unload");
    json_decref(listing);
    return reply;
}

enum MHD_Result listings_answer_or_forward(exchange *request) {
    json_t *reply = reply_if_unloaded_already(request);
    if (!reply)
        return exchange_forward(request);
    text body = {0};
    json_append(&body, reply);
    json_decref(reply);
    text_add(&body, "\n"); // so that it is a stream of one chunk too
    return exchange_respond_text(request, MHD_HTTP_OK, "application/json", &body);
}
