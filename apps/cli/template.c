#include "commands.h"
#include "input.h"
#include "locate.h"
#include "output.h"

static bool print_prompt(const char *model, const gnl_chat_desc *chat, gnl_error *error) {
    gnl_tokenizer *tokenizer = locate_tokenizer(model, error);
    size_t length = 0;
    char *prompt = tokenizer ? gnl_chat_text(tokenizer, chat, &length, error) : NULL;
    gnl_tokenizer_free(tokenizer);
    if (!prompt)
        return false;
    output_text((span){prompt, length});
    gnl_free(prompt);
    return true;
}

bool command_template(invocation *call, gnl_error *error) {
    const char *request_path = NULL, *template_path = NULL;
    const option table[] = {
        {"--file", "FILE", OPTION_STRING, (void *)&request_path, "the request, as JSON (default: standard input)",
         .letter = 'f'},
        {"--chat-template", "FILE", OPTION_STRING, (void *)&template_path,
         .help = "a Jinja template to use in place of the model's"},
        {0},
    };
    if (!options_parse(call, table, error))
        return false;
    text request = {0}, source = {0};
    bool done =
        input_choose(call, NULL, request_path, &request, error) &&
        (!template_path || input_template(template_path, &source, error)) &&
        print_prompt(call->model, &(gnl_chat_desc){.request_json = request.data, .chat_template = source.data}, error);
    text_free(&request);
    text_free(&source);
    return done;
}
