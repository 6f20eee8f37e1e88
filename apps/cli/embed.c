#include "base/array.h"
#include "commands.h"
#include "input.h"
#include "output.h"
#include "setup.h"

#include <stdlib.h>

// Zero is empty.
typedef struct text_list {
    gnl_tokens *items;
    size_t count, capacity;
} text_list;

static bool add_text(text_list *texts, const gnl_model *model, span content, gnl_error *error) {
    if (!ARRAY_RESERVE(texts->items, texts->capacity, texts->count + 1))
        return FAIL_MEMORY(error);
    gnl_tokens *tokens = &texts->items[texts->count];
    bool added = gnl_tokenize(gnl_model_tokenizer(model), content.data, content.length, 0, tokens, error);
    texts->count += added;
    return added;
}

#define BLANKS " \t\r\n"

// Lines end in LF, CRLF or CR, or in CRCRLF after two conversions. A blank one before the last text counts too, so that
// line n of the output belongs to line n of the input.
static bool add_lines(text_list *texts, const gnl_model *model, const char *lines, gnl_error *error) {
    const char *end = lines + strlen(lines);
    while (end > lines && strchr(BLANKS, end[-1]))
        end--;
    while (lines < end) {
        size_t length = strcspn(lines, "\r\n");
        if (!add_text(texts, model, (span){lines, length}, error))
            return false;
        if (!texts->items[texts->count - 1].count)
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "line %zu is blank, and this model has no vector for an empty text; remove the line",
                        texts->count);
        lines += length;
        lines += strncmp(lines, "\r\r\n", 3) == 0 ? 2 : strncmp(lines, "\r\n", 2) == 0;
        lines += *lines != 0;
    }
    return true;
}

static bool print_vectors(gnl_model *model, const gnl_embedder_desc *desc, const text_list *texts, gnl_error *error) {
    size_t width = gnl_model_describe(model)->width;
    gnl_embedder *embedder = gnl_embedder_create(model, desc, error);
    float *vectors = calloc(texts->count + 1, width * sizeof *vectors);
    bool done =
        embedder && (vectors || FAIL_MEMORY(error)) && gnl_embed(embedder, texts->items, texts->count, vectors, error);
    for (size_t i = 0; done && i < texts->count * width; i++)
        printf("%s%.8g%s", i % width ? ", " : "[", vectors[i], (i + 1) % width ? "" : "]\n");
    free(vectors);
    gnl_embedder_free(embedder);
    return done;
}

static bool read_input(invocation *call, const string_list *typed, const char *path, text *lines, gnl_error *error) {
    if (typed->count && path)
        return MISUSE(call, error, "give -p or -f, not both");
    for (size_t i = 0; i < typed->count; i++)
        if (!input_check(span_of(typed->items[i]), "the text of -p", error))
            return false;
    if (typed->count)
        return true;
    if (!input_choose(call, NULL, path, lines, error))
        return false;
    return strspn(text_string(lines), BLANKS) < lines->length ||
           FAIL(error, GNL_ERROR_ARGUMENT, "the input is empty; give a text on each line");
}

bool command_embed(invocation *call, gnl_error *error) {
    string_list typed = {0};
    const char *path = NULL, *pooling = NULL;
    gnl_embedder_desc desc = {0};
    const option table[] = {
        {"--prompt", "TEXT", OPTION_STRINGS, &typed, "a text; may be repeated", .letter = 'p'},
        {"--file", "FILE", OPTION_STRING, (void *)&path, "read a text from each line (default: standard input)",
         .letter = 'f'},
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
    text lines = {0};
    text_list texts = {0};
    bool done = read_input(call, &typed, path, &lines, error) && setup_find(&loaded, call, error) &&
                setup_load(&loaded, call, error) &&
                (typed.count || add_lines(&texts, loaded.model, text_string(&lines), error));
    for (size_t i = 0; done && i < typed.count; i++)
        done = add_text(&texts, loaded.model, span_of(typed.items[i]), error);
    done = done && print_vectors(loaded.model, &desc, &texts, error);
    for (size_t i = 0; i < texts.count; i++)
        gnl_free(texts.items[i].ids);
    free(texts.items);
    text_free(&lines);
    setup_close(&loaded);
    return done;
}
