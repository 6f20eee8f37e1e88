#include "reply.h"

#include "base/plural.h"
#include "input.h"
#include "output.h"
#include "pictures.h"
#include "platform/platform.h"
#include "system.h"

#include <inttypes.h>

const option *reply_options(reply_settings *settings) {
    gnl_sampling *sampling = &settings->sampling;
    const option table[REPLY_OPTION_COUNT] = {
        {"--system", "TEXT", OPTION_STRING, (void *)&settings->system, .help = "the system message"},
        {"--chat-template", "FILE", OPTION_STRING, (void *)&settings->template_path,
         .help = "a Jinja template to use in place of the model's"},
        {"--think", "on|off", OPTION_STRING, (void *)&settings->think,
         .help = "whether a model that can reason does so (default: its template's choice)"},
        {"--json-schema", "FILE", OPTION_STRING, (void *)&settings->schema_path,
         .help = "answer with JSON that follows this schema"},
        {"--low-detail", NULL, OPTION_FLAG, &settings->low_detail,
         .help = "show pictures in few tokens, which is faster"},
        {"--max-tokens", "N", OPTION_COUNT, &settings->max_tokens, "end a reply after N tokens", 'n', .least = 1},
        {"--stop", "TEXT", OPTION_STRINGS, &settings->stop, .help = "end a reply before TEXT; may be repeated"},
        {"--temp", "T", OPTION_REAL, &sampling->temperature, "temperature; 0 takes the likeliest token", .most = 100,
         .given = &settings->given.temperature},
        {"--top-k", "K", OPTION_COUNT, &sampling->top_k, "keep the K likeliest tokens; 0 keeps all",
         .given = &settings->given.top_k},
        {"--top-p", "P", OPTION_REAL, &sampling->top_p, "keep the likeliest tokens that sum to P; 1 keeps all",
         .most = 1, .given = &settings->given.top_p},
        {"--min-p", "P", OPTION_REAL, &sampling->min_p, "drop tokens under P times as likely as the likeliest",
         .most = 1, .given = &settings->given.min_p},
        {"--repeat-penalty", "R", OPTION_REAL, &sampling->repeat_penalty, "penalize the last 64 tokens; 1 is none",
         .most = 100, .given = &settings->given.repeat_penalty},
        {"--seed", "S", OPTION_SEED, &sampling->seed, "repeat an earlier reply (default: a fresh seed)",
         .given = &settings->given.seed},
        {"--speculate", "N", OPTION_COUNT, &settings->speculate,
         "where the text repeats itself, draft up to N tokens a step; try 7", .most = GNL_MAX_DRAFT_TOKENS},
    };
    memcpy(settings->table, table, sizeof table);
    return settings->table;
}

bool reply_settings_read(reply_settings *settings, invocation *call, gnl_error *error) {
    for (size_t i = 0; i < settings->stop.count; i++)
        if (settings->stop.items[i][0] == '\0')
            return MISUSE(call, error, "--stop needs a text that is not empty");
    if (settings->schema_path && settings->stop.count)
        return MISUSE(call, error, "--stop would cut the JSON short; leave it out with --json-schema");
    if (settings->schema_path && settings->schema_path[0] == '{')
        return MISUSE(call, error, "--json-schema takes a file; save the schema in one");
    if (settings->think) {
        settings->thinking = strcmp(settings->think, "on") == 0 ? GNL_THINKING_ON : GNL_THINKING_OFF;
        if (settings->thinking == GNL_THINKING_OFF && strcmp(settings->think, "off") != 0)
            return MISUSE(call, error, "--think takes on or off, not '%.40s'", settings->think);
    }
    return (!settings->system || input_check(span_of(settings->system), "the system message", error)) &&
           (!settings->template_path || input_template(settings->template_path, &settings->chat_template, error)) &&
           (!settings->schema_path || input_read(settings->schema_path, &settings->schema, error));
}

bool reply_check_schema(const reply_settings *settings, const gnl_tokenizer *tokenizer, gnl_error *error) {
    return !settings->schema_path || gnl_schema_check(tokenizer, text_string(&settings->schema), error) ||
           FAIL(error, error->status, "%s: %s", settings->schema_path, error->message);
}

void reply_settings_free(reply_settings *settings) {
    text_free(&settings->chat_template);
    text_free(&settings->schema);
}

static gnl_sampling choose_sampling(const reply_settings *settings, const gnl_sampling *model) {
    const gnl_sampling *user = &settings->sampling;
    // A top-p of 0 keeps the likeliest token alone, where in gnl_sampling it stands for "not set".
    bool likeliest = settings->given.top_p && user->top_p == 0;
    return (gnl_sampling){
        .temperature = (settings->given.temperature ? user : model)->temperature,
        .top_k = likeliest ? 1 : (settings->given.top_k ? user : model)->top_k,
        .top_p = (settings->given.top_p ? user : model)->top_p,
        .min_p = (settings->given.min_p ? user : model)->min_p,
        .repeat_penalty = (settings->given.repeat_penalty ? user : model)->repeat_penalty,
        .seed = settings->given.seed ? user->seed : platform_random(),
    };
}

typedef struct reply_record {
    gnl_engine_info before;
    gnl_usage usage;
    gnl_finish finish;
    bool reasoned, answered;
    bool mid_line; // on stderr
} reply_record;

static void report(const gnl_engine *engine, const reply_settings *settings, const reply_record *record) {
    gnl_engine_info info = gnl_engine_describe(engine);
    const gnl_usage *usage = &record->usage;
    if (record->finish == GNL_FINISH_CANCELLED) {
        notice("[interrupted]");
        return;
    }
    if (record->finish == GNL_FINISH_LENGTH && usage->reply_tokens != settings->max_tokens)
        notice("note: the reply filled the context of %" PRIu32 " tokens; -c sets its size", info.context);
    if (record->finish == GNL_FINISH_LENGTH && record->reasoned && !record->answered)
        notice("note: the reply ended before its answer began; allow more tokens, or try --think off");
    else if (record->finish == GNL_FINISH_LENGTH && settings->schema_path)
        notice("warning: the reply ended before its JSON did; allow more tokens, or bound the schema's strings and "
               "arrays");
    char rate[48] = "", drafts[80] = "";
    if (usage->reply_seconds > 0)
        snprintf(rate, sizeof rate, ", %.1f tokens/s", (double)(usage->reply_tokens - 1) / usage->reply_seconds);
    uint64_t drafted = info.drafted - record->before.drafted;
    if (drafted)
        snprintf(drafts, sizeof drafts, "; %" PRIu64 " of %" PRIu64 " draft token%s accepted",
                 info.accepted - record->before.accepted, drafted, plural(drafted));
    notice("[prompt: %zu token%s, %zu cached, %.2f s; reply: %zu token%s%s%s]", usage->prompt_tokens,
           plural(usage->prompt_tokens), usage->cached_tokens, usage->prompt_seconds, usage->reply_tokens,
           plural(usage->reply_tokens), rate, drafts);
}

static void print_reasoning(span more, reply_record *record) {
    if (!record->reasoned)
        notice("[reasoning]");
    notice_text(more);
    record->reasoned = true;
    record->mid_line = more.data[more.length - 1] != '\n';
}

static void print_answer(span more, reply_record *record) {
    if (record->mid_line)
        notice_text(span_of("\n"));
    if (more.length && record->reasoned && !record->answered)
        notice("[answer]");
    record->mid_line = false;
    record->answered |= more.length > 0;
    output_text(more);
}

static bool print_event(const gnl_event *event, reply_record *record, gnl_error *error) {
    const span more = {event->text, event->length};
    if (event->kind == GNL_EVENT_REASONING)
        print_reasoning(more, record);
    if (event->kind == GNL_EVENT_TEXT || event->kind == GNL_EVENT_FINISH)
        print_answer(more, record);
    if (event->kind == GNL_EVENT_FINISH) {
        putchar('\n');
        record->finish = event->finish;
        record->usage = event->usage;
    }
    return output_flush(error);
}

static bool wait_for_event(gnl_engine *engine, gnl_reply *reply, gnl_event *event, gnl_error *error) {
    static const double seconds_to_notice_ctrl_c = 0.05;
    do {
        if (system_interrupted())
            gnl_reply_cancel(reply);
        if (!gnl_reply_next(reply, event, error))
            return false;
        if (event->kind != GNL_EVENT_NONE)
            return true;
    } while (gnl_engine_wait(engine, seconds_to_notice_ctrl_c, error));
    return false;
}

bool reply_stream(const setup *loaded, const reply_settings *settings, gnl_tokens prompt, const gnl_chat_desc *chat,
                  reply_texts *kept, gnl_error *error) {
    const gnl_sampling sampling = choose_sampling(settings, &gnl_model_describe(loaded->model)->sampling);
    bool pictured = chat_has_pictures(chat);
    const gnl_reply_desc request = {
        .messages = chat->messages,
        .message_count = pictured ? chat->message_count : 0,
        .thinking = chat->thinking,
        .prompts = &prompt,
        .prompt_count = pictured ? 0 : 1,
        .schema = settings->schema.data,
        .sampling = &sampling,
        .max_tokens = settings->max_tokens,
        .stop = settings->stop.items,
        .stop_count = settings->stop.count,
        .raw_text = settings->raw,
    };
    reply_record record = {.before = gnl_engine_describe(loaded->engine)};
    gnl_reply *reply = gnl_reply_start(loaded->engine, &request, error);
    bool fine = reply != NULL;
    while (fine && record.finish == GNL_FINISH_NONE) {
        gnl_event event = {0};
        fine = wait_for_event(loaded->engine, reply, &event, error) && print_event(&event, &record, error);
        if (fine && kept)
            text_append(event.kind == GNL_EVENT_REASONING ? &kept->reasoning : &kept->answer, event.text, event.length);
    }
    gnl_reply_free(reply);
    if (fine)
        report(loaded->engine, settings, &record);
    return fine && (!kept || !(kept->answer.failed || kept->reasoning.failed) || FAIL_MEMORY(error));
}
