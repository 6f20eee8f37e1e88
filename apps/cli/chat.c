#include "base/numbers.h"
#include "commands.h"
#include "conversation.h"
#include "hints.h"
#include "input.h"
#include "line_history.h"
#include "output.h"
#include "pictures.h"
#include "platform/platform.h"
#include "reply.h"
#include "system.h"

#include <ctype.h>

typedef struct chat_job {
    const invocation *call;
    reply_settings settings;
    conversation talk;
    setup loaded;
    bool no_history;
    text history; // the path of its file; empty when none is kept
} chat_job;

// Renders a trial message, so that a missing or broken template shows before the load.
static bool begin_conversation(chat_job *job, gnl_error *error) {
    job->loaded.chat_template = job->talk.chat_template = job->settings.chat_template.data;
    job->talk.thinking = job->settings.thinking;
    if (job->settings.system && !conversation_add(&job->talk, "system", job->settings.system, NULL, error))
        return false;
    const gnl_model *model = job->loaded.model;
    gnl_tokens prompt = {0};
    size_t dropped = 0;
    bool done = conversation_add(&job->talk, "user", "Hello", NULL, error) &&
                conversation_prompt(&job->talk, model, UINT32_MAX, 0, &prompt, &dropped, error) &&
                reply_check_schema(&job->settings, gnl_model_tokenizer(model), error);
    conversation_clear(&job->talk);
    gnl_free(prompt.ids);
    return done;
}

// A line that ends in a backslash goes on in the next one. So do pasted lines, which all come at once after the prompt.
static bool read_message(chat_job *job, text *message, bool *ended, gnl_error *error) {
    bool typed_ahead = system_input_waiting();
    line_outcome outcome = LINE_READ;
    for (bool continued = true; continued;) {
        text line = {0};
        bool done = input_line(message->length ? ". " : "> ", &line, &outcome, error);
        bool read = done && outcome == LINE_READ;
        if (read)
            line_history_add(&job->history, (span){line.data, line.length});
        bool pasted = read && !typed_ahead && system_input_waiting();
        bool escaped = read && !pasted && line.length > 0 && line.data[line.length - 1] == '\\';
        continued = pasted || escaped;
        text_append(message, line.data, line.length - escaped);
        text_add(message, continued ? "\n" : "");
        text_free(&line);
        if (!done)
            return false;
    }
    if (outcome == LINE_ABANDONED)
        text_truncate(message, 0);
    *ended = outcome == LINE_NONE_LEFT;
    return !message->failed || FAIL_MEMORY(error);
}

static bool stream_and_remember(chat_job *job, gnl_tokens prompt, gnl_error *error) {
    reply_texts reply = {0};
    const gnl_chat_desc chat = conversation_chat(&job->talk);
    system_catch_interrupt(true);
    bool done = reply_stream(&job->loaded, &job->settings, prompt, &chat, &reply, error) &&
                conversation_add(&job->talk, "assistant", text_string(&reply.answer),
                                 reply.reasoning.length ? reply.reasoning.data : NULL, error);
    system_catch_interrupt(false);
    text_free(&reply.answer);
    text_free(&reply.reasoning);
    return done;
}

static bool answer(chat_job *job, const char *message, gnl_error *error) {
    uint32_t context = gnl_engine_describe(job->loaded.engine).context;
    uint32_t room = MIN(job->settings.max_tokens ? job->settings.max_tokens : context / 4, context / 2);
    if (!conversation_add(&job->talk, "user", message, NULL, error))
        return false;
    gnl_tokens prompt = {0};
    size_t dropped = 0;
    bool done = conversation_prompt(&job->talk, job->loaded.model, context, room, &prompt, &dropped, error);
    if (done) {
        if (dropped)
            notice("note: the context is full, so the oldest %zu %s forgotten", dropped,
                   dropped == 1 ? "turn is" : "turns are");
        done = stream_and_remember(job, prompt, error);
    } else if (system_is_terminal(stdin)) {
        // A person can try another message; a script should hear of the failure.
        notice_error(error);
        conversation_remove_last(&job->talk);
        done = true;
    }
    gnl_free(prompt.ids);
    return done;
}

// Undoes what a terminal does to the path of a file that is dropped on it, and what a shell would do to ~.
static text path_in(const char *typed) {
    text path = {0};
    typed += strspn(typed, " \t");
    size_t length = strlen(typed);
    while (length && strchr(" \t", typed[length - 1]))
        length--;
    bool quoted = length > 1 && strchr("'\"", typed[0]) && typed[length - 1] == typed[0];
    span rest = {typed + quoted, length - (quoted ? 2 : 0)};
    bool from_home = rest.length > 1 && memcmp(rest.data, "~/", 2) == 0;
    if (from_home)
        platform_variable(HOME_VARIABLE, &path);
    for (size_t at = from_home; at < rest.length; at++) {
        bool escapes = !quoted && rest.data[at] == '\\' && at + 1 < rest.length && strchr(" ()'&", rest.data[at + 1]);
        text_append(&path, rest.data + at, escapes ? 0 : 1);
    }
    return path;
}

static bool attach_picture(chat_job *job, const char *typed, gnl_error *error) {
    text path = path_in(typed);
    gnl_picture picture = {0};
    bool done = (path.length || FAIL(error, GNL_ERROR_ARGUMENT, "/image needs a file, as in /image photo.jpg")) &&
                setup_need_pictures(&job->loaded, job->call, error) &&
                picture_load(path.data, job->settings.low_detail, &picture, error) &&
                conversation_attach(&job->talk, picture, error);
    text_free(&path);
    if (done)
        notice("[a picture of %u x %u pixels goes with your next message]", picture.width, picture.height);
    else if (system_is_terminal(stdin))
        notice_error(error);
    return done || system_is_terminal(stdin);
}

static void show_keys(const chat_job *job) {
    notice("Ctrl-C stops a reply, /clear starts afresh, and /exit or Ctrl-D leaves. End a line with \\ to go on.");
    if (gnl_model_describe(job->loaded.model)->vision)
        notice("/image FILE adds a picture to your next message.");
}

static const char *const orders[] = {"/exit", "/quit", "/bye", "/clear", "/image", "/help", "/?"};
// Commands that take arguments. All but the last are other programs'.
static const char *const orders_with_arguments[] = {"/save",  "/load",   "/set",  "/show",
                                                    "/model", "/system", "/read", "/image"};

// The slash and word that a message begins with, if it is meant as a command. "/tmp is full" is not, nor Qwen's
// "/think".
static span order_in(const char *words) {
    span order = {words, words[0] == '/' ? 1 : 0};
    while (order.length && (isalpha((unsigned char)words[order.length]) || words[order.length] == '?'))
        order.length++;
    const char *rest = words + order.length;
    bool meant = rest[strspn(rest, " \t")] == '\0' && !span_is(order, "/think");
    for (size_t i = 0; *rest == ' ' && !strchr(rest, '\n') && i < COUNT_OF(orders_with_arguments); i++)
        meant |= span_is(order, orders_with_arguments[i]);
    return meant ? order : (span){words, 0};
}

static void no_such_order(span order) {
    nearest_search search = {.typed = order};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        nearest_offer(&search, orders[i]);
    const char *meant = search.nearest ? search.nearest : hint_translate(order);
    int length = (int)MIN(order.length, 40);
    if (meant)
        notice("chat has no command %.*s; did you mean %s?", length, order.data, meant);
    else
        notice("chat has no command %.*s, only /clear, /image, /help and /exit; to send it to the model, put a space "
               "before it",
               length, order.data);
}

static bool converse(chat_job *job, gnl_error *error) {
    if (system_is_terminal(stdin))
        show_keys(job);
    if (system_is_terminal(stdin) && !job->no_history)
        job->history = line_history_open();
    bool done = true, ended = false;
    while (done && !ended) {
        text message = {0};
        done = read_message(job, &message, &ended, error);
        const char *words = text_string(&message);
        span order = order_in(words);
        if (span_is(order, "/exit") || span_is(order, "/quit") || span_is(order, "/bye"))
            ended = true;
        else if (span_is(order, "/clear"))
            conversation_clear(&job->talk);
        else if (span_is(order, "/help") || span_is(order, "/?"))
            show_keys(job);
        else if (span_is(order, "/image"))
            done = done && attach_picture(job, words + order.length, error);
        else if (order.length)
            no_such_order(order);
        else if (done && words[strspn(words, " \t\n")] != '\0')
            done = answer(job, words, error);
        text_free(&message);
    }
    return done;
}

bool command_chat(invocation *call, gnl_error *error) {
    chat_job job = {.call = call};
    const option table[] = {
        {"--no-history", NULL, OPTION_FLAG, &job.no_history,
         .help = "neither recall typed lines from earlier chats, nor keep these"},
        {.more = reply_options(&job.settings)},
    };
    bool done = options_parse(call, table, error) && reply_settings_read(&job.settings, call, error) &&
                setup_find_writer(&job.loaded, call, error) && begin_conversation(&job, error) &&
                setup_begin_load(&job.loaded, call, error) &&
                setup_open_engine(&job.loaded, call->context, job.settings.speculate, error) &&
                setup_finish_load(&job.loaded, 0, error) && converse(&job, error);
    setup_close(&job.loaded);
    conversation_free(&job.talk);
    reply_settings_free(&job.settings);
    text_free(&job.history);
    return done;
}
