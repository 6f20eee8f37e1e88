// For test_grammar.py: grammar_walk MODEL < jobs. Each line is {schema, texts, walks, seed, hurry_after, checks}, and
// is answered by a line with the schema's error, or with which texts fit and what random walks under the masks wrote.
// A job may also have "lenient", the schema's "source" in its place, and "instances": texts that are tried with no
// masks.
#include "base/json_values.h"
#include "base/numbers.h"
#include "chat/request_json.h"
#include "grammar/matcher.h"
#include "support/testing.h"
#include "tokenizer/reply_text.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_WALK = 3000, SPARE_TOKENS = 70 };

typedef struct walker {
    gnl_tokenizer *tokenizer;
    token_index *index;
    uint32_t vocabulary;
    int32_t byte_tokens[256];
    grammar *g;
    uint64_t random;
    double mask_seconds, slowest_mask;
    size_t masks;
    gnl_error error;
} walker;

static void require(walker *w, bool ok, const char *what) {
    if (ok)
        return;
    fprintf(stderr, "%s: %s\n", what, w->error.message);
    exit(1);
}

static double processor_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static bool allows(const uint32_t *mask, int32_t token) {
    return token >= 0 && mask[token / 32] >> token % 32 & 1;
}

static const uint32_t *timed_mask(walker *w, matcher *m) {
    double start = processor_seconds();
    const uint32_t *mask = matcher_mask(m, &w->error);
    double seconds = processor_seconds() - start;
    require(w, mask != NULL, "a dead end");
    w->mask_seconds += seconds;
    w->slowest_mask = MAX(w->slowest_mask, seconds);
    w->masks++;
    return mask;
}

static int32_t any_allowed(walker *w, const uint32_t *mask) {
    uint32_t words = CEIL_DIV(w->vocabulary, 32), count = 0;
    for (int tries = 0; tries < 64; tries++) {
        int32_t token = (int32_t)random_below(&w->random, w->vocabulary);
        if (allows(mask, token))
            return token;
    }
    int32_t chosen = -1;
    for (uint32_t word = 0; word < words; word++)
        for (int32_t token = (int32_t)word * 32; mask[word] && token < (int32_t)word * 32 + 32; token++)
            if (allows(mask, token) && !random_below(&w->random, ++count))
                chosen = token;
    return chosen;
}

// Odd walks are uniform, as a model with random weights is. The others often take single bytes, to reach escapes and
// split characters. In a hurry, both prefer what closes things.
static int32_t choose(walker *w, const uint32_t *mask, bool uniform, bool hurry) {
    static const char closers[] = "\"]}@.:0", escapes[] = "\\\\uudD8c0\xe0\xed\xf0\xf4";
    for (int tries = 0; tries < (hurry ? 12 : 3) && (hurry || !uniform); tries++) {
        uint32_t byte = random_below(&w->random, 256);
        if (hurry || !tries)
            byte = (uint8_t)(hurry ? closers[byte % (sizeof closers - 1)] : escapes[byte % (sizeof escapes - 1)]);
        if (allows(mask, w->byte_tokens[byte]) && random_below(&w->random, 3))
            return w->byte_tokens[byte];
    }
    return any_allowed(w, mask);
}

// Compares the mask with a matcher that takes tokens one by one: every refused token, and a sample of the allowed.
static void check_mask(walker *w, const uint32_t *mask, const int32_t *past, size_t count) {
    matcher *m = NULL;
    for (int32_t token = 0; token < (int32_t)w->vocabulary + 30; token++) {
        int32_t tried = token < (int32_t)w->vocabulary ? token : any_allowed(w, mask);
        if (tried == token && allows(mask, token))
            continue;
        for (size_t i = 0, fresh = !m; fresh && i <= count; i++)
            require(w, i ? matcher_accept(m, past[i - 1], &w->error) : !!(m = matcher_create(w->g, w->index, -1, NULL)),
                    "replay");
        require(w, matcher_accept(m, tried, NULL) == allows(mask, tried), "the mask and acceptance differ");
        if (allows(mask, tried)) {
            matcher_free(m);
            m = NULL;
        }
    }
    matcher_free(m);
}

// {text, tokens}, with no text if the walk did not end.
static json_t *walk(walker *w, bool uniform, size_t hurry_after, size_t *checks) {
    matcher *m = matcher_create(w->g, w->index, -1, &w->error);
    reply_text *reply = reply_text_create(w->tokenizer, -1, NULL, 0, &w->error);
    require(w, m && reply, "create");
    int32_t tokens[MAX_WALK];
    size_t count = 0;
    text written = {0};
    bool ended = false, stopped;
    while (!ended && count < MAX_WALK) {
        const uint32_t *mask = timed_mask(w, m);
        if (*checks && !random_below(&w->random, 8)) {
            --*checks;
            check_mask(w, mask, tokens, count);
        }
        int32_t token = tokens[count] = choose(w, mask, uniform, count >= hurry_after);
        count++;
        ended = tokenizer_ends_reply(w->tokenizer, token);
        span piece;
        require(w,
                matcher_accept(m, token, &w->error) && reply_text_add(reply, token, ended, &piece, &stopped, &w->error),
                "accept");
        text_append(&written, piece.data, piece.length);
    }
    json_t *result = json_pack("{s:o?,s:i}", "text", ended ? json_stringn(written.data, written.length) : NULL,
                               "tokens", (int)count);
    text_free(&written);
    reply_text_free(reply);
    matcher_free(m);
    return result;
}

// As the model would spell it.
static bool fits(walker *w, const json_t *string) {
    gnl_tokens tokens = {0};
    matcher *m = matcher_create(w->g, w->index, -1, &w->error);
    require(w,
            m && gnl_tokenize(w->tokenizer, json_string_value(string), json_string_length(string), GNL_TOKENIZE_NO_BOS,
                              &tokens, &w->error),
            "tokenize");
    bool ok = true;
    for (size_t i = 0; ok && i < tokens.count; i++) {
        ok = allows(timed_mask(w, m), tokens.ids[i]);
        require(w, matcher_accept(m, tokens.ids[i], NULL) == ok, "the mask and acceptance differ");
    }
    ok = ok && matcher_is_complete(m);
    gnl_free(tokens.ids);
    matcher_free(m);
    return ok;
}

static json_t *try_instances(walker *w, const json_t *texts) {
    json_t *verdicts = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++) {
        matcher *m = matcher_create(w->g, w->index, -1, &w->error);
        require(w, m != NULL, "create");
        bool taken = matcher_accept_bytes(m, string_span(json_array_get(texts, i)), NULL);
        json_array_append_new(verdicts, json_boolean(taken && matcher_is_complete(m)));
        matcher_free(m);
    }
    return verdicts;
}

static size_t setting(const json_t *job, const char *name) {
    return (size_t)json_integer_value(json_object_get(job, name));
}

static json_t *run_job(walker *w, const json_t *job) {
    double start = processor_seconds();
    w->g = grammar_create(w->tokenizer, &w->error);
    require(w, w->g != NULL, "create");
    json_t *schema = json_incref(json_object_get(job, "schema"));
    bool ok =
        schema || chat_schema_parse(&schema, json_string_value(json_object_get(job, "source")), "schema", &w->error);
    schema_desc desc = {.schema = schema, .lenient = json_is_true(json_object_get(job, "lenient"))};
    ok = ok && grammar_finish(w->g, grammar_schema(w->g, &desc), &w->error);
    json_decref(schema);
    json_t *texts = json_object_get(job, "texts"), *fitting = json_array(), *walks = json_array();
    json_t *answer = json_pack("{s:s?,s:f,s:o,s:o}", "error", ok ? NULL : w->error.message, "compile_seconds",
                               processor_seconds() - start, "fits", fitting, "walks", walks);
    json_object_set(answer, "skipped", grammar_skipped(w->g));
    w->random = setting(job, "seed");
    w->mask_seconds = w->slowest_mask = 0;
    w->masks = 0;
    for (size_t i = 0; ok && i < json_array_size(texts); i++)
        json_array_append_new(fitting, json_boolean(fits(w, json_array_get(texts, i))));
    json_object_set_new(answer, "instances", try_instances(w, ok ? json_object_get(job, "instances") : NULL));
    size_t checks = setting(job, "checks");
    for (size_t i = 0; ok && i < setting(job, "walks"); i++)
        json_array_append_new(walks, walk(w, i % 2, setting(job, "hurry_after"), &checks));
    json_object_update_new(answer, json_pack("{s:i,s:f,s:f}", "masks", (int)w->masks, "mask_seconds", w->mask_seconds,
                                             "slowest_mask_seconds", w->slowest_mask));
    grammar_free(w->g);
    return answer;
}

int main(int argc, char **argv) {
    walker w = {0};
    require(&w, argc == 2 && (w.tokenizer = gnl_tokenizer_load(argv[1], &w.error)), "load");
    w.vocabulary = tokenizer_size(w.tokenizer) + SPARE_TOKENS;
    require(&w, (w.index = token_index_create(w.tokenizer, w.vocabulary, &w.error)) != NULL, "index");
    memset(w.byte_tokens, -1, sizeof w.byte_tokens);
    for (int32_t token = 0; token < (int32_t)w.vocabulary; token++) {
        size_t length = 0;
        const char *bytes = gnl_token_bytes(w.tokenizer, token, &length);
        if (length == 1)
            w.byte_tokens[(uint8_t)bytes[0]] = token;
    }
    for (json_t *job; (job = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL)); json_decref(job)) {
        json_t *answer = run_job(&w, job);
        json_dumpf(answer, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
        fflush(stdout);
        json_decref(answer);
    }
    token_index_free(w.index);
    gnl_tokenizer_free(w.tokenizer);
    return 0;
}
