// Lets a model call a tool, and gives it the result. Usage: tool_call MODEL QUESTION
#include <gunnel.h>
#include <stdio.h>
#include <string.h>

static const gnl_tool weather = {
    .name = "weather",
    .description = "Tells the weather",
    .parameters =
        "{\"type\": \"object\", \"properties\": {\"city\": {\"type\": \"string\"}}, \"required\": [\"city\"]}",
};

typedef struct turn {
    char id[64], arguments[4096]; // of its call, if it made one
    gnl_finish finish;
} turn;

// Prints the answer, and gathers the call.
static bool take_turn(gnl_engine *engine, const gnl_reply_desc *request, turn *said, gnl_error *error) {
    gnl_reply *reply = gnl_reply_start(engine, request, error);
    gnl_event event = {0};
    while (reply && gnl_reply_wait(reply, &event, error) && event.kind != GNL_EVENT_DONE) {
        size_t used = strlen(said->arguments);
        if (event.kind == GNL_EVENT_TEXT)
            fputs(event.text, stdout);
        if (event.kind == GNL_EVENT_CALL)
            snprintf(said->id, sizeof said->id, "%s", event.call_id);
        if (event.kind == GNL_EVENT_ARGUMENTS)
            snprintf(said->arguments + used, sizeof said->arguments - used, "%s", event.text);
        if (event.kind == GNL_EVENT_FINISH)
            said->finish = event.finish;
        fflush(stdout);
    }
    gnl_reply_free(reply);
    return event.kind == GNL_EVENT_DONE;
}

static bool converse(gnl_engine *engine, const char *question, gnl_error *error) {
    gnl_message messages[3] = {{.role = "user", .content = question}};
    gnl_reply_desc request = {
        .messages = messages, .message_count = 1, .tools = &weather, .tool_count = 1, .single_call = true};
    turn first = {0}, second = {0};
    if (!take_turn(engine, &request, &first, error))
        return false;
    if (first.finish != GNL_FINISH_CALLS)
        return true;

    printf("[%s %s]\n", weather.name, first.arguments);
    const gnl_call call = {.id = first.id, .name = weather.name, .arguments = first.arguments};
    messages[1] = (gnl_message){.role = "assistant", .calls = &call, .call_count = 1};
    messages[2] = (gnl_message){.role = "tool", .call_id = call.id, .content = "Sunny, 21 degrees"};
    request.message_count = 3;
    request.tool_choice = GNL_TOOLS_NONE; // this time it must answer
    return take_turn(engine, &request, &second, error);
}

int main(int argc, char **argv) {
    gnl_error error = {.message = "usage: tool_call MODEL QUESTION"};
    char *path = argc == 3 ? gnl_download(argv[1], NULL, &error) : NULL; // a path, or hf:owner/repo
    gnl_device *device = path ? gnl_device_open(&(gnl_device_desc){0}, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = path}, &error) : NULL;
    gnl_engine *engine = model ? gnl_engine_create(model, &(gnl_engine_desc){0}, &error) : NULL;

    bool ok = engine && converse(engine, argv[2], &error);
    if (ok)
        putchar('\n');
    else
        fprintf(stderr, "%s\n", error.message);

    gnl_engine_free(engine);
    gnl_model_free(model);
    gnl_device_close(device);
    gnl_free(path);
    return ok ? 0 : 1;
}
