#include "reply.h"

#include "input.h"
#include "output.h"
#include "platform/platform.h"
#include "session/scheduler.h"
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
         "where the text repeats itself, guess up to N tokens a step; try 7", .most = SCHEDULER_MAX_GUESSES},
    };
    memcpy(settings->table, table, sizeof table);
    return settings->table;
}

bool reply_settings_read(reply_settings *settings, invocation *call, gnl_error *error) {
    for (size_t i = 0; i < settings->stop.count; i++)
        if (settings->stop.items[i][0] == '\0')
            return MISUSE(call, error, "--stop needs a text that is not empty");
    if (settings->think) {
        settings->thinking = strcmp(settings->think, "on") == 0 ? GNL_THINKING_ON : GNL_THINKING_OFF;
        if (settings->thinking == GNL_THINKING_OFF && strcmp(settings->think, "off") != 0)
            return MISUSE(call, error, "--think takes on or off, not '%.40s'", settings->think);
    }
    return (!settings->system || input_check(span_of(settings->system), "the system message", error)) &&
           (!settings->template_path || input_template(settings->template_path, &settings->chat_template, error));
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

static bool is_interrupted(void *user) {
    (void)user;
    return system_interrupted();
}

typedef struct reply_record {
    gnl_session_info before;
    double started, first_token, last_token;
    uint32_t tokens;
    gnl_finish finish;
    bool reasoned, answered;
    bool mid_line; // on stderr
} reply_record;

static void report(const gnl_session *session, const gnl_request *request, const reply_record *record) {
    gnl_session_info info = gnl_session_describe(session);
    if (record->finish == GNL_FINISH_CANCELLED) {
        notice("[interrupted]");
        return;
    }
    if (record->finish == GNL_FINISH_LENGTH && record->tokens != request->max_tokens)
        notice("note: the reply filled the context of %" PRIu32 " tokens; -c sets its size", info.context);
    if (record->finish == GNL_FINISH_LENGTH && record->reasoned && !record->answered)
        notice("note: the reply ended before its answer began; allow more tokens, or try --think off");
    char rate[48] = "", guesses[80] = "";
    if (record->tokens > 1)
        snprintf(rate, sizeof rate, ", %.1f tokens/s",
                 (record->tokens - 1) / (record->last_token - record->first_token));
    if (info.guessed > record->before.guessed)
        snprintf(guesses, sizeof guesses, "; %" PRIu64 " of %" PRIu64 " guesses right",
                 info.guessed_right - record->before.guessed_right, info.guessed - record->before.guessed);
    notice("[prompt: %zu tokens, %" PRIu32 " cached, %.2f s; reply: %" PRIu32 " tokens%s%s]", request->prompt_length,
           info.reused_tokens, record->first_token - record->started, record->tokens, rate, guesses);
}

static bool print_piece(const gnl_piece *piece, reply_record *record, gnl_error *error) {
    if (piece->reasoning_length) {
        if (!record->reasoned)
            notice("[reasoning]");
        notice_text((span){piece->reasoning, piece->reasoning_length});
        record->reasoned = true;
        record->mid_line = piece->reasoning[piece->reasoning_length - 1] != '\n';
    }
    if (record->mid_line && (piece->length || piece->finish != GNL_FINISH_NONE)) {
        notice_text(span_of("\n"));
        record->mid_line = false;
    }
    if (piece->length && record->reasoned && !record->answered)
        notice("[answer]");
    record->answered |= piece->length > 0;
    output_text((span){piece->text, piece->length});
    if (piece->finish != GNL_FINISH_NONE)
        putchar('\n');
    return output_flush(error);
}

bool reply_stream(const engine *loaded, const reply_settings *settings, gnl_tokens prompt, reply_texts *kept,
                  gnl_error *error) {
    const gnl_sampling sampling = choose_sampling(settings, &gnl_model_describe(loaded->model)->sampling);
    const gnl_request request = {
        .prompt = prompt.ids,
        .prompt_length = prompt.count,
        .max_tokens = settings->max_tokens,
        .sampling = &sampling,
        .stop = settings->stop.items,
        .stop_count = settings->stop.count,
        .raw_text = settings->raw,
        .cancelled = is_interrupted,
    };
    reply_record record = {.before = gnl_session_describe(loaded->session), .started = platform_seconds()};
    if (!gnl_session_start(loaded->session, &request, error))
        return false;
    while (record.finish == GNL_FINISH_NONE) {
        gnl_piece piece = {0};
        if (!gnl_session_next(loaded->session, &piece, error))
            return false;
        record.last_token = platform_seconds();
        if (record.tokens++ == 0)
            record.first_token = record.last_token;
        record.finish = piece.finish;
        if (kept) {
            text_append(&kept->answer, piece.text, piece.length);
            text_append(&kept->reasoning, piece.reasoning, piece.reasoning_length);
        }
        if (!print_piece(&piece, &record, error))
            return false;
    }
    report(loaded->session, &request, &record);
    return !kept || !(kept->answer.failed || kept->reasoning.failed) || FAIL_MEMORY(error);
}
