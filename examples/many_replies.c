// Answers several questions at once, in shared steps of the GPU. Usage: many_replies MODEL QUESTION...
#include <gunnel.h>
#include <stdio.h>
#include <string.h>

enum { MAX_QUESTIONS = 64, MAX_TOKENS = 200 };

typedef struct question {
    const char *text;
    gnl_reply *reply; // NULL once it is answered
    char answer[4096];
} question;

// Takes the events that are ready, and prints the answer once it is whole.
static bool read_events(question *asked, gnl_error *error) {
    gnl_event event;
    do {
        if (!gnl_reply_next(asked->reply, &event, error))
            return false;
        size_t used = strlen(asked->answer);
        if (event.kind == GNL_EVENT_TEXT)
            snprintf(asked->answer + used, sizeof asked->answer - used, "%s", event.text);
    } while (event.kind != GNL_EVENT_NONE && event.kind != GNL_EVENT_DONE);
    if (event.kind == GNL_EVENT_DONE) {
        printf("%s: %s\n", asked->text, asked->answer);
        gnl_reply_free(asked->reply);
        asked->reply = NULL;
    }
    return true;
}

static bool answer_all(gnl_engine *engine, question *questions, int count, gnl_error *error) {
    for (int i = 0; i < count; i++) {
        const gnl_message message = {.role = "user", .content = questions[i].text};
        const gnl_reply_desc request = {.messages = &message, .message_count = 1, .max_tokens = MAX_TOKENS};
        questions[i].reply = gnl_reply_start(engine, &request, error);
        if (!questions[i].reply)
            return false;
    }
    for (int left = count; left > 0;) {
        if (!gnl_engine_wait(engine, 1, error))
            return false;
        left = 0;
        for (int i = 0; i < count; i++) {
            if (questions[i].reply && !read_events(&questions[i], error))
                return false;
            left += questions[i].reply != NULL;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    static question questions[MAX_QUESTIONS];
    int count = argc - 2 <= MAX_QUESTIONS ? argc - 2 : 0;
    for (int i = 0; i < count; i++)
        questions[i].text = argv[2 + i];

    gnl_error error = {.message = "usage: many_replies MODEL QUESTION... (at most 64)"};
    gnl_device *device = count > 0 ? gnl_device_open(&(gnl_device_desc){0}, &error) : NULL;
    gnl_model *model = device ? gnl_model_load(device, &(gnl_model_desc){.path = argv[1]}, &error) : NULL;
    gnl_engine *engine =
        model ? gnl_engine_create(model, &(gnl_engine_desc){.parallel = GNL_PARALLEL_AUTO}, &error) : NULL;

    bool ok = engine && answer_all(engine, questions, count, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    for (int i = 0; i < count; i++)
        gnl_reply_free(questions[i].reply);
    gnl_engine_free(engine);
    gnl_model_free(model);
    gnl_device_close(device);
    return ok ? 0 : 1;
}
