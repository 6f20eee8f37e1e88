// Streams a model's answer. Usage: generate MODEL PROMPT
#include <gunnel.h>
#include <stdio.h>

int main(int argc, char **argv) {
    gnl_error error = {.message = "usage: generate MODEL PROMPT"};
    gnl_device *device = argc == 3 ? gnl_device_open(&(gnl_device_desc){0}, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = argv[1]}, &error) : NULL;
    gnl_session *session = model ? gnl_session_create(model, &(gnl_session_desc){0}, &error) : NULL;

    gnl_tokens prompt = {0};
    bool ok = session != NULL;
    if (ok) {
        gnl_chat_desc chat = {.messages = &(gnl_message){.role = "user", .content = argv[2]}, .message_count = 1};
        ok = gnl_chat_tokens(gnl_model_tokenizer(model), &chat, &prompt, &error);
    }
    ok = ok && gnl_session_start(session, &(gnl_request){.prompt = prompt.ids, .prompt_length = prompt.count}, &error);
    for (gnl_piece piece = {0}; ok && !piece.finish && (ok = gnl_session_next(session, &piece, &error));) {
        printf("%s%s", piece.text, piece.finish ? "\n" : "");
        fflush(stdout);
    }
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    gnl_free(prompt.ids);
    gnl_session_free(session);
    gnl_model_free(model);
    gnl_device_close(device);
    return ok ? 0 : 1;
}
