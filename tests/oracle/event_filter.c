// Prints the events of one seeded reply, a line each, through the public header alone. For test_same_events.py.
//
//     event_filter MODEL QUESTION SEED schema|tool SCHEMA
#include <gunnel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_event(const gnl_event *event) {
    static const char *const finishes[] = {"", "stop", "length", "cancelled", "tool_calls"};
    static const char *const kinds[GNL_EVENT_DONE + 1] = {[GNL_EVENT_REASONING] = "reasoning",
                                                          [GNL_EVENT_TEXT] = "text",
                                                          [GNL_EVENT_CALL] = "call",
                                                          [GNL_EVENT_ARGUMENTS] = "arguments"};
    if (kinds[event->kind]) {
        printf("%s ", kinds[event->kind]);
        for (size_t i = 0; i < event->length; i++)
            printf("%02x", (unsigned char)event->text[i]);
        putchar('\n');
    }
    if (event->kind == GNL_EVENT_FINISH)
        printf("finish %s\n", finishes[event->finish]);
    if (event->kind == GNL_EVENT_DONE)
        printf("usage %zu+%zu\n", event->usage.prompt_tokens, event->usage.reply_tokens);
}

static bool print_reply(gnl_engine *engine, char **words, gnl_error *error) {
    bool calls = strcmp(words[4], "tool") == 0;
    const gnl_reply_desc request = {
        .messages = &(gnl_message){.role = "user", .content = words[2]},
        .message_count = 1,
        .tools = &(gnl_tool){.name = "note", .description = "Takes a note", .parameters = words[5]},
        .tool_count = calls,
        .tool_choice = calls ? GNL_TOOLS_REQUIRED : GNL_TOOLS_AUTO,
        .single_call = true,
        .schema = calls ? NULL : words[5],
        .sampling = &(gnl_sampling){.temperature = 1, .seed = strtoull(words[3], NULL, 10)},
    };
    gnl_reply *reply = gnl_reply_start(engine, &request, error);
    gnl_event event = {0};
    while (reply && event.kind != GNL_EVENT_DONE && gnl_reply_wait(reply, &event, error))
        print_event(&event);
    gnl_reply_free(reply);
    return event.kind == GNL_EVENT_DONE;
}

int main(int count, char **words) {
    gnl_error error = {.message = "usage: event_filter MODEL QUESTION SEED schema|tool SCHEMA"};
    gnl_device *device = count == 6 ? gnl_device_open(&(gnl_device_desc){0}, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = words[1]}, &error) : NULL;
    gnl_engine *engine = model ? gnl_engine_create(model, &(gnl_engine_desc){0}, &error) : NULL;
    bool fine = engine && print_reply(engine, words, &error);
    if (!fine)
        fprintf(stderr, "%s\n", error.message);
    gnl_engine_free(engine);
    gnl_model_free(model);
    gnl_device_close(device);
    return !fine;
}
