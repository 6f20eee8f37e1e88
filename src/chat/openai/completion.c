// A request for completions, and the chunks or the whole of its reply.
#include "base/numbers.h"
#include "chat/openai/choice.h"
#include "chat/openai/conversation.h"
#include "chat/openai/members.h"
#include "chat/openai/openai.h"
#include "chat/openai/parameter_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Of a reply that is not streamed, alternatives included. Each takes over 500 bytes until the reply is written.
enum { MOST_HELD_LOGPROBS = 1 << 18 };

struct completer {
    const gnl_model *model;
    token_index *index; // built when first needed
};

struct completion {
    json_t *body;
    json_t *envelope; // the members that every chunk repeats
    text ignored;
    choice_settings settings;
    gnl_tokens prompts[COMPLETION_MAX_CHOICES];
    choice *choices; // `n` for each prompt
    size_t prompt_count, choice_count;
    completer *owner; // these two are NULL unless it has been started
    scheduler *scheduler;
    bool replying;
    double start_time, first_token_time, last_token_time;
};

completer *completer_create(const gnl_model *model, gnl_error *error) {
    completer *owner = calloc(1, sizeof *owner);
    if (owner)
        owner->model = model;
    else
        (void)FAIL_MEMORY(error);
    return owner;
}

void completer_free(completer *owner) {
    if (owner)
        token_index_free(owner->index);
    free(owner);
}

bool completer_prepare(completer *owner, gnl_error *error) {
    if (!owner->index)
        owner->index = token_index_create(owner->model->tokenizer, owner->model->info.vocabulary, error);
    return owner->index != NULL;
}

// ---- The request ----

static bool check_length(const completion *c, const gnl_tokens *prompt, uint32_t context, api_error *error) {
    if (!context || prompt->count < context)
        return true;
    error_set(&error->cause, GNL_ERROR_LIMIT,
              "the prompt has %s%zu tokens, and the context holds %u with the reply; shorten it or raise the context",
              budget_is_exceeded((token_budget){.context = context}, prompt->count) ? "at least " : "", prompt->count,
              context);
    return api_error_blame(error, c->settings.chat ? "messages" : "prompt", "context_length_exceeded");
}

static bool read_prompts(completion *c, const gnl_model *model, const completion_desc *desc, api_error *error) {
    uint32_t n = c->settings.parameters.n;
    size_t count = c->settings.chat ? 1 : member_text_count(c->body, "prompt");
    if (count > COMPLETION_MAX_CHOICES / n)
        return REFUSE(error, "prompt", GNL_ERROR_LIMIT,
                      "\"prompt\" and \"n\" ask for %zu times %u replies; ask for at most %d in one request", count, n,
                      COMPLETION_MAX_CHOICES);
    c->choices = calloc(count * n, sizeof *c->choices);
    if (!c->choices)
        return FAIL_MEMORY(&error->cause);
    c->prompt_count = count;
    c->choice_count = count * n;
    for (uint32_t i = 0; i < c->choice_count; i++)
        c->choices[i] = (choice){.settings = &c->settings, .prompt = &c->prompts[i / n], .index = i};
    bool fine = true;
    unsigned flags = desc->control ? GNL_TOKENIZE_CONTROL : 0;
    for (size_t i = 0; fine && i < count; i++) {
        gnl_tokens *prompt = &c->prompts[i];
        fine = c->settings.chat
                   ? conversation_tokens(c->body, model->tokenizer, desc, prompt, &c->settings.rules.prefill, error)
                   : member_text(c->body, "prompt", i, model, flags, desc->budget, prompt, error);
        fine = fine && check_length(c, prompt, desc->budget.context, error);
    }
    return fine;
}

// Parsed JSON is many times its text, and a request may wait long. The settings point only into these members.
static void trim_body(json_t *body) {
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(body, next, name, value) {
        if (!name_is_listed(" stop tools response_format ", name))
            json_object_del(body, name);
    }
}

static bool read_request(completion *c, const gnl_model *model, const completion_desc *desc, api_error *error) {
    choice_settings *settings = &c->settings;
    if (!members_parse(&c->body, desc->request_json, error) ||
        !parameter_names_sort(c->body, desc->chat, model->info.sampling.repeat_penalty, &c->ignored, error) ||
        !parameters_read(&settings->parameters, c->body, desc->chat, &model->info, desc->random, error) ||
        !reply_rules_read(&settings->rules, c->body, desc, model->tokenizer, error) ||
        !read_prompts(c, model, desc, error))
        return false;
    trim_body(c->body);
    char id[32];
    snprintf(id, sizeof id, "%s-%016" PRIx64, desc->chat ? "chatcmpl" : "cmpl", desc->random);
    const char *chat_kind = settings->parameters.stream ? "chat.completion.chunk" : "chat.completion";
    c->envelope = json_pack("{ss ss sI ss}", "id", id, "object", desc->chat ? chat_kind : "text_completion", "created",
                            (json_int_t)desc->created, "model", desc->model_name);
    return c->envelope || REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the model's name is not valid UTF-8; rename it");
}

completion *completion_create(const completer *owner, const completion_desc *desc, api_error *error) {
    completion *c = calloc(1, sizeof *c);
    if (!c) {
        (void)FAIL_MEMORY(&error->cause);
        return NULL;
    }
    c->settings.chat = desc->chat;
    c->settings.random = desc->random;
    c->start_time = c->first_token_time = c->last_token_time = desc->seconds;
    if (read_request(c, owner->model, desc, error))
        return c;
    completion_free(c);
    return NULL;
}

void completion_free(completion *c) {
    if (!c)
        return;
    for (size_t i = 0; i < c->choice_count; i++)
        choice_free(&c->choices[i]);
    for (size_t i = 0; i < c->prompt_count; i++)
        free(c->prompts[i].ids);
    reply_rules_free(&c->settings.rules);
    json_decref(c->body);
    json_decref(c->envelope);
    text_free(&c->ignored);
    free(c->settings.parameters.biases);
    free(c->choices);
    free(c);
}

bool completion_is_stream(const completion *c) {
    return c->settings.parameters.stream;
}

const char *completion_ignored(const completion *c) {
    return text_string(&c->ignored);
}

// Without "max_tokens" nearly every reply ends long before the limit, so that is not refused.
static bool limit_logprobs(completion *c, uint32_t context, api_error *error) {
    parameters *asked = &c->settings.parameters;
    uint32_t most = MOST_HELD_LOGPROBS / (asked->top_logprobs + 1) / (uint32_t)c->choice_count;
    if (!asked->logprobs || asked->stream || context <= most)
        return true;
    asked->max_tokens = asked->max_tokens ? asked->max_tokens : most;
    return asked->max_tokens <= most ||
           REFUSE(error, "max_tokens", GNL_ERROR_LIMIT,
                  "a reply that is not streamed holds at most %d logprobs, which here is %u tokens for each choice; "
                  "lower \"max_tokens\" to that, or set \"stream\"",
                  MOST_HELD_LOGPROBS, most);
}

static bool is_held_back(const choice *one) {
    return !one->sequence && !one->reader.finish;
}

uint32_t completion_held_back(const completion *c) {
    uint32_t count = 0;
    for (size_t i = 0; i < c->choice_count; i++)
        count += is_held_back(&c->choices[i]);
    return count;
}

bool completion_is_running(const completion *c) {
    for (size_t i = 0; i < c->choice_count; i++)
        if (c->choices[i].sequence && !sequence_is_waiting(c->choices[i].sequence))
            return true;
    return false;
}

void completion_pause(completion *c, size_t awake) {
    for (size_t i = 0, unfinished = 0; i < c->choice_count; i++)
        if (c->choices[i].sequence)
            sequence_pause(c->choices[i].sequence, unfinished++ >= awake);
}

// A sequence takes memory even while it waits. So choices start as slots are free, and one more keeps the request's
// place in line, unless it has all the slots.
static bool start_choices(completion *c, gnl_error *error) {
    uint32_t waiting = 0, started = 0;
    for (size_t i = 0; i < c->choice_count; i++) {
        started += c->choices[i].sequence != NULL;
        waiting += c->choices[i].sequence && sequence_is_waiting(c->choices[i].sequence);
    }
    if (waiting || !completion_held_back(c))
        return true;
    scheduler_info load = scheduler_describe(c->scheduler);
    uint32_t free_slots = load.parallel - MIN(load.running + load.waiting, load.parallel);
    uint32_t count = free_slots ? free_slots : started < load.parallel;
    for (size_t i = 0; count && i < c->choice_count; i++) {
        if (!is_held_back(&c->choices[i]))
            continue;
        if (!choice_start(&c->choices[i], c->owner->model, c->owner->index, c->scheduler, !free_slots, error))
            return false;
        count--;
    }
    return true;
}

bool completion_start(completion *c, completer *owner, scheduler *s, api_error *error) {
    uint32_t context = scheduler_describe(s).context;
    bool fine = true;
    for (size_t i = 0; fine && i < c->prompt_count; i++)
        fine = check_length(c, &c->prompts[i], context, error);
    fine = fine && limit_logprobs(c, context, error) &&
           reply_rules_compile(&c->settings.rules, owner->model->tokenizer, error) &&
           (!reply_rules_steer(&c->settings.rules) || completer_prepare(owner, &error->cause));
    c->owner = owner;
    c->scheduler = s;
    fine = fine && start_choices(c, &error->cause);
    if (!fine)
        completion_stop(c);
    return fine;
}

void completion_stop(completion *c) {
    for (size_t i = 0; i < c->choice_count; i++)
        choice_stop(&c->choices[i]);
    reply_rules_release(&c->settings.rules);
    c->owner = NULL;
    c->scheduler = NULL;
}

// ---- The reply ----

completion_counts completion_describe(const completion *c) {
    completion_counts counts = {.choices = c->choice_count,
                                .prompt_seconds = c->first_token_time - c->start_time,
                                .reply_seconds = c->last_token_time - c->first_token_time};
    for (size_t i = 0; i < c->choice_count; i++) {
        const choice *one = &c->choices[i];
        bool first_of_prompt = i % c->settings.parameters.n == 0;
        counts.prompt_tokens += first_of_prompt ? one->prompt->count : 0;
        counts.cached_tokens += first_of_prompt ? one->cached_tokens : 0;
        counts.reply_tokens += one->reply_tokens;
    }
    return counts;
}

static double per_second(size_t count, double seconds) {
    return seconds > 0 ? (double)count / seconds : 0;
}

static json_t *timings(completion_counts counts) {
    size_t computed = counts.prompt_tokens - counts.cached_tokens;
    return json_pack("{sI sf sf sI sf sf}", "prompt_n", (json_int_t)computed, "prompt_ms", counts.prompt_seconds * 1000,
                     "prompt_per_second", per_second(computed, counts.prompt_seconds), "predicted_n",
                     (json_int_t)counts.reply_tokens, "predicted_ms", counts.reply_seconds * 1000,
                     "predicted_per_second", per_second(MAX(counts.reply_tokens, 1) - 1, counts.reply_seconds));
}

static json_t *usage(completion_counts counts) {
    json_int_t prompt = (json_int_t)counts.prompt_tokens, reply = (json_int_t)counts.reply_tokens;
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", prompt, "completion_tokens", reply, "total_tokens",
                     prompt + reply, "prompt_tokens_details", "cached_tokens", (json_int_t)counts.cached_tokens);
}

// Takes `choices` over.
static bool emit(const completion *c, json_t *choices, bool with_usage, json_t *out, gnl_error *error) {
    completion_counts counts = completion_describe(c);
    json_t *message = json_copy(c->envelope);
    bool made = json_object_set_new(message, "choices", choices) == 0 &&
                (!with_usage || json_object_set_new(message, "usage", usage(counts)) == 0) &&
                json_object_set_new(message, "timings", timings(counts)) == 0 && json_array_append(out, message) == 0;
    json_decref(message);
    return made || FAIL_MEMORY(error);
}

static bool emit_chunk(const completion *c, choice *one, bool with_finish, json_t *out, gnl_error *error) {
    return emit(c, json_pack("[o]", choice_tell(one, with_finish)), false, out, error);
}

static bool poll_choice(completion *c, choice *one, double seconds, json_t *out, gnl_error *error) {
    bool stream = completion_is_stream(c), advanced = false;
    // A stream opens at once, so that the client knows its request was accepted.
    if (stream && !one->announced && !emit_chunk(c, one, false, out, error))
        return false;
    while (choice_advance(one, &advanced, error)) {
        if (!advanced)
            return true;
        c->first_token_time = c->replying ? c->first_token_time : seconds;
        c->last_token_time = seconds;
        c->replying = true;
        if (stream && ((choice_has_news(one) && !emit_chunk(c, one, false, out, error)) ||
                       (one->reader.finish && !emit_chunk(c, one, true, out, error))))
            return false;
    }
    return false;
}

static json_t *whole_choices(completion *c) {
    json_t *list = json_array();
    for (size_t i = 0; i < c->choice_count; i++) {
        if (json_array_append_new(list, choice_tell(&c->choices[i], true))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

bool completion_poll(completion *c, double seconds, json_t *out, bool *done, api_error *error) {
    size_t finished = 0;
    *done = false;
    for (size_t i = 0; i < c->choice_count; i++) {
        if (!poll_choice(c, &c->choices[i], seconds, out, &error->cause))
            return false;
        finished += c->choices[i].reader.finish != NULL;
    }
    *done = finished == c->choice_count;
    if (!*done)
        return start_choices(c, &error->cause);
    if (completion_is_stream(c) && !c->settings.parameters.include_usage)
        return true;
    return emit(c, completion_is_stream(c) ? json_array() : whole_choices(c), true, out, &error->cause);
}
