// /api/embed and the older /api/embeddings. OpenAI's codec does the work, on a request in its words.
#include "protocols/ollama/ollama.h"

#include "base/json_text.h"
#include "platform/platform.h"
#include "protocols/openai/openai.h"

typedef struct embed_request {
    protocol_request base;
    protocol_request *inner; // whose reply `base` has taken over
    bool is_older;           // one text, and one vector
    double arrived;
} embed_request;

// Takes `vectors` over.
static json_t *spell_reply(const embed_request *e, json_t *model, json_t *vectors, double seconds) {
    if (!e->is_older)
        return json_pack("{sO so sI si sI}", "model", model, "embeddings", vectors, "total_duration",
                         ollama_nanoseconds(seconds), "load_duration", 0, "prompt_eval_count",
                         (json_int_t)e->base.usage.prompt_tokens);
    json_t *reply = json_pack("{sO}", "embedding", json_array_size(vectors) ? json_array_get(vectors, 0) : vectors);
    json_decref(vectors);
    return reply;
}

// It only loads the model.
static bool answer_empty(embed_request *e, const protocol_desc *desc) {
    json_t *model = json_string(desc->model_name), *reply = spell_reply(e, model, json_array(), 0);
    json_append(&e->base.answer, reply);
    json_decref(reply);
    json_decref(model);
    return true;
}

static bool prepare_inner(embed_request *e, translation *t, gnl_engine *engine, const protocol_desc *desc) {
    text body = {0};
    json_append_exact(&body, t->out_of_memory ? NULL : t->body);
    protocol_desc inner = *desc;
    inner.codec = &openai_embeddings;
    inner.request_json = body.data;
    inner.truncate = true; // Ollama's default
    if (body.failed)
        (void)FAIL_MEMORY(&t->error->cause);
    else
        e->inner = protocol_prepare(engine, &inner, t->error);
    text_free(&body);
    if (!e->inner)
        return false;
    e->base.reply = e->inner->reply;
    e->inner->reply = NULL;
    text_add(&e->base.ignored, text_string(&e->inner->ignored));
    return true;
}

static bool translate(embed_request *e, translation *t, gnl_engine *engine, const protocol_desc *desc) {
    json_t *input = translation_take(t, e->is_older ? "prompt" : "input");
    if (e->is_older && input && !json_is_string(input))
        return REFUSE(t->error, "prompt", GNL_ERROR_ARGUMENT, "\"prompt\" must be a string; /api/embed takes a list");
    if (!input || (json_is_string(input) && !json_string_length(input)) ||
        (json_is_array(input) && !json_array_size(input)))
        return answer_empty(e, desc);
    translation_set(t, t->body, "input", json_incref(input));
    translation_drop(t, " keep_alive encoding_format ");
    if (!json_object_size(member(t->body, "options")))
        translation_drop(t, " options ");
    if (json_is_number(member(t->body, "dimensions")) && json_number_value(member(t->body, "dimensions")) == 0)
        translation_drop(t, " dimensions ");
    return prepare_inner(e, t, engine, desc);
}

static bool read_embed(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    translation t;
    bool fine = translation_begin(&t, desc, error) && translate((embed_request *)request, &t, engine, desc);
    translation_free(&t);
    ((embed_request *)request)->arrived = desc->arrived;
    return fine;
}

static bool read_older(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    ((embed_request *)request)->is_older = true;
    return read_embed(request, engine, desc, error);
}

static json_t *whole_reply(protocol_request *request) {
    embed_request *e = (embed_request *)request;
    json_t *inner = e->inner->codec->whole(e->inner), *data = member(inner, "data");
    // In place, the list of objects becomes one of their vectors.
    for (size_t i = 0; i < json_array_size(data); i++)
        (void)json_array_set(data, i, member(json_array_get(data, i), "embedding"));
    json_t *reply = spell_reply(e, member(inner, "model"), json_incref(data), platform_seconds() - e->arrived);
    json_decref(inner);
    return reply;
}

static size_t whole_bytes(const protocol_request *request) {
    const protocol_request *inner = ((const embed_request *)request)->inner;
    return inner->codec->whole_bytes(inner);
}

static void clear(protocol_request *request) {
    protocol_free(((embed_request *)request)->inner);
}

#define EMBED_CODEC(reader)                                                                                            \
    {.size = sizeof(embed_request), .read = (reader), .whole = whole_reply, .whole_bytes = whole_bytes, .clear = clear}

const codec ollama_embed = EMBED_CODEC(read_embed), ollama_embeddings = EMBED_CODEC(read_older);
