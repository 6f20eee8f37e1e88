// Streams a model's answer. Usage: generate MODEL PROMPT
#include <gunnel.h>
#include <stdio.h>

static bool answer(gnl_model *model, gnl_session *session, const char *question, gnl_error *error) {
    const gnl_message message = {.role = "user", .content = question};
    const gnl_chat_desc chat = {.messages = &message, .message_count = 1};
    gnl_tokens prompt;
    if (!gnl_chat_tokens(gnl_model_tokenizer(model), &chat, &prompt, error))
        return false;
    const gnl_request request = {.prompt = prompt.ids, .prompt_length = prompt.count};
    bool started = gnl_session_start(session, &request, error);
    gnl_free(prompt.ids);
    if (!started)
        return false;

    gnl_piece piece = {0};
    while (!piece.finish) {
        if (!gnl_session_next(session, &piece, error))
            return false;
        fputs(piece.text, stdout);
        fflush(stdout);
    }
    putchar('\n');
    return true;
}

int main(int argc, char **argv) {
    gnl_error error = {.message = "usage: generate MODEL PROMPT"};
    gnl_device *device = argc == 3 ? gnl_device_open(&(gnl_device_desc){0}, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = argv[1]}, &error) : NULL;
    gnl_session *session = model ? gnl_session_create(model, &(gnl_session_desc){0}, &error) : NULL;
    bool ok = session && answer(model, session, argv[2], &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    gnl_session_free(session);
    gnl_model_free(model);
    gnl_device_close(device);
    return ok ? 0 : 1;
}
