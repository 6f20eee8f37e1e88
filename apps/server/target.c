#include "server/target.h"

#include "base/numbers.h"
#include "protocols/form.h"
#include "protocols/registry.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_VALUE = 4096, LISTED_BYTES = 600 };

// ---- Members ----

// From an opening quote to the closing one, or to the end.
static size_t end_of_string(span json, size_t at) {
    for (at++; at < json.length && json.data[at] != '"'; at++)
        at += json.data[at] == '\\';
    return MIN(at, json.length);
}

static json_t *parse_small(span json) {
    return json.data && json.length <= LONGEST_VALUE ? json_loadb(json.data, json.length, JSON_DECODE_ANY, NULL) : NULL;
}

static bool key_is(span key, const char *name) {
    if (!memchr(key.data, '\\', key.length))
        return key.length >= 2 && span_is((span){key.data + 1, key.length - 2}, name);
    json_t *decoded = key.length <= 6 * strlen(name) + 2 ? parse_small(key) : NULL;
    bool same = decoded && strcmp(json_string_value(decoded), name) == 0;
    json_decref(decoded);
    return same;
}

// Of two members with one name the last counts, as it does in the worker.
span target_json_member(span object, const char *name) {
    span found = {0}, string = span_of("");
    size_t depth = 0, value_start = 0;
    for (size_t at = 0; at < object.length; at++) {
        char mark = object.data[at];
        if (mark == '"') {
            size_t end = end_of_string(object, at);
            string = (span){object.data + at, MIN(end + 1, object.length) - at};
            at = end;
        } else if (depth == 1 && mark == ':') {
            value_start = key_is(string, name) ? at + 1 : 0;
            string = span_of("");
        } else if (depth == 1 && (mark == ',' || mark == '}') && value_start) {
            found = (span){object.data + value_start, at - value_start};
            value_start = 0;
        }
        depth += mark == '{' || mark == '[';
        depth -= depth && (mark == '}' || mark == ']');
    }
    return found;
}

// ---- Durations ----

bool server_parse_duration(const char *words, double *seconds) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"", 1}};
    bool for_ever = *words == '-';
    words += for_ever;
    double sum = 0;
    do {
        size_t digits = strspn(words, "0123456789."), unit = 0;
        char *end = NULL;
        double amount = strtod(words, &end);
        if (digits == 0 || end != words + digits)
            return false;
        while (strncmp(end, units[unit].name, strlen(units[unit].name)) != 0)
            unit++;
        sum += amount * units[unit].seconds;
        words = end + strlen(units[unit].name);
    } while (*words);
    *seconds = for_ever && sum > 0 ? INFINITY : sum;
    return true;
}

static bool read_keep_alive(span body, double *seconds, api_error *error) {
    json_t *value = parse_small(target_json_member(body, "keep_alive"));
    if (json_is_number(value))
        *seconds = json_number_value(value) < 0 ? INFINITY : json_number_value(value);
    bool fine = !value || json_is_null(value) || json_is_number(value) ||
                (json_is_string(value) && server_parse_duration(json_string_value(value), seconds));
    json_decref(value);
    return fine || REFUSE(error, "keep_alive", GNL_ERROR_ARGUMENT,
                          "\"keep_alive\" must be seconds, a time such as \"10m\", or -1 for ever");
}

// ---- Names ----

static bool same_letters(span a, span b) {
    size_t at = 0;
    while (at < MIN(a.length, b.length) && tolower((unsigned char)a.data[at]) == tolower((unsigned char)b.data[at]))
        at++;
    return at == a.length && at == b.length;
}

static span without_start(span name, const char *start) {
    size_t length = strlen(start);
    bool has = name.length > length && same_letters((span){name.data, length}, span_of(start));
    return has ? (span){name.data + length, name.length - length} : name;
}

static span without_end(span name, const char *end) {
    size_t length = strlen(end);
    bool has = name.length > length && same_letters((span){name.data + name.length - length, length}, span_of(end));
    return has ? (span){name.data, name.length - length} : name;
}

typedef enum likeness { UNLIKE, SHORTENED, RESPELLED, SAME } likeness;

// Ollama's clients add ":latest". Of owner/repo:quant, the repository alone will do.
static likeness likeness_of(span asked, const char *name) {
    if (span_is(asked, name))
        return SAME;
    asked = without_end(without_end(without_start(without_start(asked, "hf:"), "hf.co/"), ":latest"), ".gguf");
    if (same_letters(asked, without_end(span_of(name), ".gguf")))
        return RESPELLED;
    size_t end = strcspn(name, ":"), slash = strcspn(name, "/"), start = slash < end ? slash + 1 : 0;
    bool shortened = same_letters(asked, span_of(name + start)) || same_letters(asked, (span){name, end}) ||
                     same_letters(asked, (span){name + start, end - start});
    return shortened ? SHORTENED : UNLIKE;
}

static void refuse_name(const server_desc *desc, const char *fault, const char *code, api_error *error) {
    text names = {0};
    size_t listed = 0;
    for (; listed < desc->model_count && names.length + strlen(desc->models[listed].name) < LISTED_BYTES; listed++)
        text_printf(&names, "%s%s", listed ? ", " : "", desc->models[listed].name);
    error_set(&error->cause, GNL_ERROR_ARGUMENT, "%s; set \"model\" to one of %s%s", fault, text_string(&names),
              listed < desc->model_count ? ", or another that /v1/models lists" : "");
    api_error_blame(error, "model", code);
    text_free(&names);
}

unsigned target_find(const server_desc *desc, span name, uint32_t *model, api_error *error) {
    likeness best = UNLIKE;
    bool has_rival = false;
    for (uint32_t i = 0; i < desc->model_count; i++) {
        likeness like = likeness_of(name, desc->models[i].name);
        has_rival = like == best || (has_rival && like < best);
        *model = like > best ? i : *model;
        best = MAX(best, like);
    }
    if (best != UNLIKE && !has_rival)
        return 0;
    refuse_name(desc,
                best ? "several of this server's models go by that name" : "this server has no model of that name",
                "model_not_found", error);
    return 404;
}

// A model that was made for embeddings may be able to write, but nobody means it to.
static bool is_made_for(const offered_model *model, model_need need) {
    json_t *listing = json_loads(model->listing, 0, NULL), *meta = json_object_get(listing, "meta");
    bool embeds = json_is_true(json_object_get(meta, "embeddings"));
    bool suits = json_is_true(json_object_get(meta, "completions")) && !embeds;
    if (need == NEEDS_EMBEDDINGS)
        suits = embeds;
    else if (need == NEEDS_SPEECH)
        suits = json_is_true(json_object_get(meta, "transcriptions"));
    else if (need == NEEDS_RERANKING)
        suits = json_is_true(json_object_get(meta, "reranking"));
    json_decref(listing);
    return suits;
}

static bool find_only_one_for(const server_desc *desc, const endpoint *asked, uint32_t *model) {
    size_t count = 0;
    for (uint32_t i = 0; asked && i < desc->model_count && count < 2; i++)
        if (is_made_for(&desc->models[i], asked->needs) && count++ == 0)
            *model = i;
    return count == 1;
}

// Programs that transcribe mostly have OpenAI's name built in.
static unsigned choose(const server_desc *desc, const endpoint *asked, span name, uint32_t *model, api_error *error) {
    if (name.length && target_find(desc, name, model, error) == 0)
        return 0;
    if ((!name.length || span_is(name, "whisper-1")) && find_only_one_for(desc, asked, model))
        return 0;
    if (!name.length)
        refuse_name(desc, "this server has several models, and the request names none", NULL, error);
    return name.length ? 404 : 400;
}

// Ollama's older clients say "name".
static unsigned choose_by_json(const server_desc *desc, const endpoint *asked, span body, uint32_t *model,
                               api_error *error) {
    span member = target_json_member(body, "model");
    json_t *value = parse_small(member.data ? member : target_json_member(body, "name"));
    span name = {json_string_value(value), json_string_length(value)};
    // What is no name at all is not the lack of one.
    if (member.data && !name.data && !json_is_null(value))
        name = member;
    unsigned refusal = choose(desc, asked, name, model, error);
    json_decref(value);
    return refusal;
}

unsigned target_read(const server_desc *desc, const endpoint *asked, span body, target *found, api_error *error) {
    *found = (target){.keep_alive_seconds = desc->keep_alive_seconds};
    bool is_form = asked && asked->codec->form_reply_type;
    // A server that was told to keep its models is not talked out of it by a client's default.
    bool may_keep = asked && asked->protocol == &ollama_protocol && isfinite(desc->keep_alive_seconds);
    if (may_keep && !read_keep_alive(body, &found->keep_alive_seconds, error))
        return 400;
    if (server_has_one_model(desc))
        return 0;
    return is_form ? choose(desc, asked, form_find(body, "model"), &found->model, error)
                   : choose_by_json(desc, asked, body, &found->model, error);
}
