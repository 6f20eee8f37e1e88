#include "commands.h"
#include "setup.h"
#include "text_lines.h"

#include <stdio.h>
#include <stdlib.h>

static bool tokenize(const gnl_model *model, const char *input_type, const text_lines *lines, gnl_tokens *texts,
                     gnl_error *error) {
    for (size_t i = 0; i < lines->count; i++) {
        if (!gnl_embedding_tokens(model, input_type, lines->items[i].data, lines->items[i].length, &texts[i], error))
            return false;
        if (!texts[i].count && lines->content.length)
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "line %zu is blank, and this model has no vector for an empty text; remove the line", i + 1);
    }
    return true;
}

static bool print_vectors(gnl_model *model, const gnl_embedder_desc *desc, const char *input_type,
                          const text_lines *lines, gnl_error *error) {
    gnl_embedder *embedder = gnl_embedder_create(model, desc, error);
    if (!embedder)
        return false;
    size_t width = desc->dimensions ? desc->dimensions : gnl_model_describe(model)->width;
    gnl_tokens *texts = calloc(lines->count, sizeof *texts);
    float *vectors = calloc(lines->count, width * sizeof *vectors);
    bool done = ((texts && vectors) || FAIL_MEMORY(error)) && tokenize(model, input_type, lines, texts, error) &&
                gnl_embed(embedder, texts, lines->count, vectors, error);
    for (size_t i = 0; done && i < lines->count * width; i++)
        printf("%s%.8g%s", i % width ? ", " : "[", vectors[i], (i + 1) % width ? "" : "]\n");
    for (size_t i = 0; texts && i < lines->count; i++)
        gnl_free(texts[i].ids);
    free(texts);
    free(vectors);
    gnl_embedder_free(embedder);
    return done;
}

bool command_embed(invocation *call, gnl_error *error) {
    string_list typed = {0};
    const char *path = NULL, *pooling = NULL, *input_type = NULL;
    gnl_embedder_desc desc = {0};
    const option table[] = {
        {"--prompt", "TEXT", OPTION_STRINGS, &typed, "a text; may be repeated", .letter = 'p'},
        {"--file", "FILE", OPTION_STRING, (void *)&path, "read a text from each line (default: standard input)",
         .letter = 'f'},
        {"--input-type", "NAME", OPTION_STRING, (void *)&input_type,
         .help = "put the model's prompt for a query or a document first"},
        {"--dimensions", "N", OPTION_COUNT, &desc.dimensions, "shorten vectors, if the model allows it", .least = 1},
        {"--pooling", "KIND", OPTION_STRING, (void *)&pooling,
         .help = "mean, first or last token (default: the model's)"},
        {"--truncate", NULL, OPTION_FLAG, &desc.truncate, .help = "cut texts that are longer than the context"},
        {"--no-normalize", NULL, OPTION_FLAG, &desc.unnormalized, .help = "do not scale vectors to length 1"},
        {0},
    };
    if (!options_parse(call, table, error) || (pooling && !options_parse_pooling(call, pooling, &desc.pooling, error)))
        return false;
    desc.context = call->context;

    setup loaded = {0};
    text_lines lines = {0};
    bool done = text_lines_read(&lines, call, &typed, 'p', path, error) && setup_find(&loaded, call, error) &&
                setup_load(&loaded, call, error) && print_vectors(loaded.model, &desc, input_type, &lines, error);
    text_lines_free(&lines);
    setup_close(&loaded);
    return done;
}
