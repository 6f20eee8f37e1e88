#include "base/arena.h"
#include "base/numbers.h"
#include "base/order.h"
#include "commands.h"
#include "input.h"
#include "setup.h"
#include "text_lines.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ranking {
    const char *query;
    text_lines lines;
    gnl_embedder_desc embedder;
    uint32_t top;
    bool json;
} ranking;

static bool print_result(const ranking *asked, size_t index, const char *document, float score, gnl_error *error) {
    if (!asked->json) {
        printf("%.6f\t%zu\t%s\n", score, index + 1, document);
        return true;
    }
    json_t *result = json_pack("{sI sf ss}", "index", (json_int_t)index, "relevance_score", score, "text", document);
    char *line = json_dumps(result, JSON_REAL_PRECISION(8));
    bool made = line != NULL;
    if (made)
        puts(line);
    free(line);
    json_decref(result);
    return made || FAIL_MEMORY(error);
}

static bool print_ranking(const ranking *asked, const char **documents, const float *scores, gnl_error *error) {
    size_t *order = order_by_score(scores, asked->lines.count);
    bool printed = order || FAIL_MEMORY(error);
    for (size_t i = 0; printed && i < MIN(asked->lines.count, asked->top); i++)
        printed = print_result(asked, order[i], documents[order[i]], scores[order[i]], error);
    free(order);
    return printed;
}

static bool rank(gnl_model *model, const ranking *asked, gnl_error *error) {
    size_t count = asked->lines.count;
    arena memory = {0};
    const char **documents = (const char **)arena_alloc(&memory, count, sizeof *documents);
    float *scores = arena_alloc(&memory, count, sizeof *scores);
    bool done = documents && scores;
    for (size_t i = 0; done && i < count; i++)
        done = (documents[i] = arena_string(&memory, asked->lines.items[i].data, asked->lines.items[i].length)) != NULL;
    gnl_embedder *embedder = NULL;
    done = (done || FAIL_MEMORY(error)) && (embedder = gnl_embedder_create(model, &asked->embedder, error)) != NULL &&
           gnl_rerank(embedder, asked->query, documents, count, scores, error) &&
           print_ranking(asked, documents, scores, error);
    gnl_embedder_free(embedder);
    arena_free(&memory);
    return done;
}

static bool check_reranks(const gnl_model *model, gnl_error *error) {
    return gnl_model_describe(model)->reranks ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "this model gives no scores for reranking; use a cross-encoder, such as "
                "hf:cross-encoder/ms-marco-MiniLM-L6-v2");
}

bool command_rerank(invocation *call, gnl_error *error) {
    ranking asked = {.top = UINT32_MAX};
    string_list typed = {0};
    const char *path = NULL;
    const option table[] = {
        {"--query", "TEXT", OPTION_STRING, (void *)&asked.query, "what the documents should answer", .letter = 'q'},
        {"--document", "TEXT", OPTION_STRINGS, &typed, "a document; may be repeated", .letter = 'p'},
        {"--file", "FILE", OPTION_STRING, (void *)&path, "read a document from each line (default: standard input)",
         .letter = 'f'},
        {"--top", "N", OPTION_COUNT, &asked.top, "print only the best N", .letter = 'n', .least = 1},
        {"--truncate", NULL, OPTION_FLAG, &asked.embedder.truncate,
         .help = "cut documents that do not fit the context"},
        {"--json", NULL, OPTION_FLAG, &asked.json, .help = "print a JSON object on each line"},
        {0},
    };
    text words = {0};
    call->question = &words;
    bool done = options_parse(call, table, error) &&
                (!asked.query != !words.length || MISUSE(call, error, "give one query: after the model, or with -q"));
    asked.query = asked.query ? asked.query : text_string(&words);
    asked.embedder.context = call->context;

    setup loaded = {0};
    done = done && input_check(span_of(asked.query), "the query", error) &&
           text_lines_read(&asked.lines, call, &typed, 'p', path, error) && setup_find(&loaded, call, error) &&
           check_reranks(loaded.model, error) && setup_load(&loaded, call, error) && rank(loaded.model, &asked, error);
    text_lines_free(&asked.lines);
    text_free(&words);
    setup_close(&loaded);
    return done;
}
