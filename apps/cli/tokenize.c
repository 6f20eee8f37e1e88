#include "commands.h"
#include "input.h"
#include "locate.h"
#include "output.h"

#include <inttypes.h>

static bool print_tokens(const char *model, const text *content, unsigned flags, gnl_error *error) {
    gnl_tokenizer *tokenizer = locate_tokenizer(model, error);
    gnl_tokens tokens = {0};
    bool done = tokenizer && gnl_tokenize(tokenizer, content->data, content->length, flags, &tokens, error);
    if (done) {
        putchar('[');
        for (size_t i = 0; i < tokens.count; i++)
            printf("%s%" PRId32, i ? ", " : "", tokens.ids[i]);
        puts("]");
    }
    gnl_free(tokens.ids);
    gnl_tokenizer_free(tokenizer);
    return done;
}

bool command_tokenize(invocation *call, gnl_error *error) {
    const char *typed = NULL, *path = NULL;
    bool no_bos = false, control = false;
    const option table[] = {
        {"--prompt", "TEXT", OPTION_STRING, (void *)&typed, "the text", .letter = 'p'},
        {"--file", "FILE", OPTION_STRING, (void *)&path, "read it from FILE (default: standard input)", .letter = 'f'},
        {"--no-bos", NULL, OPTION_FLAG, &no_bos, .help = "leave out the tokens that the model adds to every text"},
        {"--control", NULL, OPTION_FLAG, &control, .help = "turn spellings such as <|im_end|> into control tokens"},
        {0},
    };
    if (!options_parse(call, table, error))
        return false;
    unsigned flags = (no_bos ? GNL_TOKENIZE_NO_BOS : 0U) | (control ? GNL_TOKENIZE_CONTROL : 0U);
    text content = {0};
    bool done = input_choose(call, typed, path, &content, error) && print_tokens(call->model, &content, flags, error);
    // This command shows what a tokenizer does with exact text, so it cannot tidy its input.
    if (done && !typed && strstr(content.data, "\r\n"))
        notice("note: the input has CRLF line endings, which tokenize keeps; run and eval read them as LF");
    text_free(&content);
    return done;
}
