#include "base/numbers.h"
#include "base/plural.h"
#include "commands.h"
#include "input.h"
#include "pictures.h"
#include "reply.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_CONTEXT = 8192, // the most that an engine takes unasked
    REPLY_ROOM = 4096,      // kept free after a long prompt
};

typedef struct run_job {
    const char *typed, *path;
    bool control;
    reply_settings settings;
    text question, prompt;
    string_list picture_paths;
    gnl_picture pictures[OPTION_LIST_MAX];
    gnl_message messages[2];
    gnl_chat_desc chat; // of those
    gnl_tokens tokens;
    setup loaded;
} run_job;

static const char *question_of(const run_job *job) {
    return job->typed ? job->typed : job->question.data;
}

// With -p, standard input stays unread: it may be the rest of a script, or the lines of its loop.
static bool read_document(run_job *job, invocation *call, gnl_error *error) {
    if (!job->path && question_of(job) && (job->typed || !system_input_is_piped()))
        return true;
    if (!input_choose(call, NULL, job->path, &job->prompt, error))
        return false;
    input_tidy(&job->prompt);
    return true;
}

static bool add_question(run_job *job, gnl_error *error) {
    const char *question = question_of(job) ? question_of(job) : "";
    text_add(&job->prompt, job->prompt.length && *question ? "\n\n" : "");
    text_add(&job->prompt, question);
    return job->prompt.failed ? FAIL_MEMORY(error) : input_check(span_of(question), "the prompt", error);
}

static bool read_prompt(run_job *job, invocation *call, gnl_error *error) {
    if (job->settings.raw && (job->settings.system || job->settings.template_path))
        return MISUSE(call, error, "--raw uses no chat template, so it takes neither --system nor --chat-template");
    if (job->settings.raw && job->settings.think)
        return MISUSE(call, error, "--raw uses no chat template, so it takes no --think");
    if (job->settings.raw && job->picture_paths.count)
        return MISUSE(call, error, "--raw uses no chat template, so it takes no --image");
    if (job->control && !job->settings.raw)
        return MISUSE(call, error, "--control needs --raw");
    if (job->typed && job->question.length)
        return MISUSE(call, error, "unexpected argument '%.100s'; text goes in quotes, as in -p \"Hello there\"",
                      job->question.data);
    if (!read_document(job, call, error) || !add_question(job, error))
        return false;
    if (job->prompt.length == 0 && !job->settings.raw)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the prompt is empty; put it after the model, name a file with -f, or pipe it in");
    return true;
}

static bool read_pictures(run_job *job, invocation *call, gnl_error *error) {
    call->wants_pictures = job->picture_paths.count > 0;
    for (size_t i = 0; i < job->picture_paths.count; i++)
        if (!picture_load(job->picture_paths.items[i], job->settings.low_detail, &job->pictures[i], error))
            return false;
    return true;
}

static void make_chat(run_job *job) {
    size_t count = 0;
    if (job->settings.system)
        job->messages[count++] = (gnl_message){.role = "system", .content = job->settings.system};
    job->messages[count++] = (gnl_message){.role = "user",
                                           .content = job->prompt.data,
                                           .pictures = job->pictures,
                                           .picture_count = job->picture_paths.count};
    job->chat = (gnl_chat_desc){.messages = job->messages,
                                .message_count = count,
                                .chat_template = job->settings.chat_template.data,
                                .thinking = job->settings.thinking};
    job->loaded.chat_template = job->chat.chat_template;
}

static uint32_t trained_context(const run_job *job) {
    return gnl_model_describe(job->loaded.model)->context;
}

// Pictures shrink as they will in the engine.
static uint32_t room_for_prompt(const run_job *job, uint32_t asked) {
    uint32_t context = asked ? asked : MIN(DEFAULT_CONTEXT, trained_context(job));
    return context - MIN(context / 8, job->settings.max_tokens ? job->settings.max_tokens : UINT32_MAX);
}

static bool tokenize_prompt(run_job *job, uint32_t context, gnl_error *error) {
    const gnl_model *model = job->loaded.model;
    const gnl_tokenizer *tokenizer = gnl_model_tokenizer(model);
    make_chat(job);
    bool done = job->settings.raw
                    ? gnl_tokenize(tokenizer, job->prompt.data, job->prompt.length,
                                   job->control ? GNL_TOKENIZE_CONTROL : 0, &job->tokens, error)
                    : pictures_measure_prompt(model, &job->chat, room_for_prompt(job, context), &job->tokens, error);
    return done && reply_check_schema(&job->settings, tokenizer, error);
}

static bool prompt_fits(const run_job *job, uint32_t asked, gnl_error *error) {
    uint32_t context = asked ? asked : trained_context(job);
    const char *remedy = asked ? "raise -c or shorten the prompt" : "that is the model's limit, so shorten the prompt";
    return job->tokens.count < context ||
           FAIL(error, GNL_ERROR_LIMIT,
                "the prompt has %zu token%s, which leaves no room for a reply in a context of %" PRIu32 "; %s",
                job->tokens.count, plural(job->tokens.count), context, remedy);
}

// Without -c, the context is as large as this one reply can need.
static bool open_engine(run_job *job, uint32_t context, gnl_error *error) {
    if (context)
        return setup_open_engine(&job->loaded, context, job->settings.speculate, error);
    uint64_t wanted = job->settings.max_tokens ? (uint64_t)job->tokens.count + job->settings.max_tokens
                                               : MAX((uint64_t)job->tokens.count + REPLY_ROOM, DEFAULT_CONTEXT);
    // When memory is short, give up room for the reply, but none that the prompt needs.
    uint32_t room = (uint32_t)(MIN(wanted, trained_context(job)) - job->tokens.count);
    while (!setup_open_engine(&job->loaded, (uint32_t)job->tokens.count + room, job->settings.speculate, error)) {
        if (error->status != GNL_ERROR_MEMORY || room < 256)
            return false;
        room /= 2;
    }
    return true;
}

bool command_run(invocation *call, gnl_error *error) {
    run_job job = {0};
    call->question = &job.question;
    const option table[] = {
        {"--prompt", "TEXT", OPTION_STRING, (void *)&job.typed, "the prompt; standard input then stays unread",
         .letter = 'p'},
        {"--file", "FILE", OPTION_STRING, (void *)&job.path, "text to go before it (default: standard input)",
         .letter = 'f'},
        {"--image", "FILE", OPTION_STRINGS, &job.picture_paths,
         .help = "a picture for a model that sees; may be repeated"},
        {"--raw", NULL, OPTION_FLAG, &job.settings.raw, .help = "continue the prompt, with no chat template"},
        {"--control", NULL, OPTION_FLAG, &job.control,
         .help = "with --raw, turn spellings such as <|im_end|> into control tokens"},
        {.more = reply_options(&job.settings)},
    };
    bool done = options_parse(call, table, error) && reply_settings_read(&job.settings, call, error) &&
                read_prompt(&job, call, error) && read_pictures(&job, call, error) &&
                setup_find_writer(&job.loaded, call, error) &&
                (!call->wants_pictures || setup_need_pictures(&job.loaded, call, error)) &&
                tokenize_prompt(&job, call->context, error) && prompt_fits(&job, call->context, error) &&
                setup_begin_load(&job.loaded, call, error) && open_engine(&job, call->context, error) &&
                setup_finish_load(&job.loaded, (uint32_t)job.tokens.count, error) &&
                reply_stream(&job.loaded, &job.settings, job.tokens, &job.chat, NULL, error);
    setup_close(&job.loaded);
    gnl_free(job.tokens.ids);
    for (size_t i = 0; i < job.picture_paths.count; i++)
        free((void *)job.pictures[i].data);
    call->question = NULL;
    text_free(&job.question);
    text_free(&job.prompt);
    reply_settings_free(&job.settings);
    return done;
}
