#include "chat/history.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "chat/outline.h"
#include "chat/reshape.h"

#include <stdlib.h>

enum { EVERY_RESHAPING = 2 * RESHAPE_TRANSCRIPT - 1, MAX_TRIALS = 128 };

// A search for the gentlest plan of reshapings that suits the template.
typedef struct search {
    const history_desc *desc;
    bool thinking_parts; // the template takes reasoning as a part of the content
    outline outline;
    bool tries_texts; // a plan must suit the history itself, and not only its outline
    // Plans that change the same things are tried once.
    struct trial {
        uint32_t used;
        bool suits;
    } trials[MAX_TRIALS];
    size_t trial_count;
    uint64_t outline_steps, history_steps;
    gnl_error failure; // one that no other plan would mend
} search;

// ---- Rendering ----

// Templates build control tokens around a role, as in '<|' + role + '|>'. Any other role is the user's text.
static bool trust_role(json_t *message, const json_t *trusted) {
    for (size_t i = 0; has_standard_role(message) && i < json_array_size(trusted); i++)
        if (json_equal(json_array_get(trusted, i), member(message, "role")))
            return json_object_set(message, "role", json_array_get(trusted, i)) == 0;
    return true;
}

// Templates read the reasoning under any of three names. Mistral's read none of them.
static bool offer_reasoning(json_t *message, bool thinking_parts) {
    json_t *reasoning = member(message, "reasoning_content"), *content = member(message, "content");
    if (!reasoning)
        return true;
    if (!thinking_parts || !json_string_length(reasoning) || (content && !json_is_string(content)))
        return json_object_set(message, "thinking", reasoning) == 0 &&
               json_object_set(message, "reasoning", reasoning) == 0;
    json_t *parts = json_pack("[{ss sO} {ss so}]", "type", "thinking", "thinking", reasoning, "type", "text", "text",
                              content ? json_incref(content) : json_string(""));
    return json_object_set_new(message, "content", parts) == 0;
}

// Some templates need a list of tools even if it is empty. Firefunction's wants them as text, and the date.
static bool add_variables(json_t *variables, int64_t now) {
    bool fine = member(variables, "tools") || json_object_set_new(variables, "tools", json_array()) == 0;
    flagged_text date = {0};
    const jinja_desc desc = {span_of("{{ strftime_now('%b %d %Y %H:%M:%S') }}"), variables, .now = now};
    char *functions = json_dumps(member(variables, "tools"), JSON_INDENT(2));
    fine = fine && jinja_render(&desc, &date, NULL) &&
           !json_object_update_missing_new(variables,
                                           json_pack("{ss ss}", "functions", functions, "datetime", date.bytes.data));
    flagged_text_free(&date);
    free(functions);
    return fine;
}

// NULL when memory ran out.
static json_t *variables_for(const search *s, json_t *messages, uint32_t plan, uint32_t *used) {
    json_t *variables = json_copy(s->desc->jinja.variables), *list = json_array();
    json_t *reshaped = reshape(messages, plan | (s->desc->continued ? RESHAPE_CONTINUED : 0), used);
    bool fine = json_object_set_new(variables, "messages", list) == 0 && reshaped;
    for (size_t i = 0; fine && i < json_array_size(reshaped); i++) {
        json_t *copy = json_copy(json_array_get(reshaped, i));
        fine = json_array_append_new(list, copy) == 0 && trust_role(copy, s->desc->jinja.trusted) &&
               offer_reasoning(copy, s->thinking_parts);
    }
    if (fine && plan & RESHAPE_MORE_VARIABLES) {
        *used |= RESHAPE_MORE_VARIABLES;
        fine = add_variables(variables, s->desc->jinja.now);
    }
    json_decref(reshaped);
    if (!fine)
        json_decref(variables);
    return fine ? variables : NULL;
}

// Takes `variables` over. `problem` may be NULL.
static bool render(search *s, json_t *variables, uint64_t *steps, flagged_text *prompt, gnl_error *problem) {
    jinja_desc desc = s->desc->jinja;
    desc.variables = variables;
    desc.steps = steps;
    gnl_error error = {0};
    *prompt = (flagged_text){0};
    bool rendered = !s->failure.status && (variables ? jinja_render(&desc, prompt, &error) : FAIL_MEMORY(&error));
    json_decref(variables);
    if (error.status && error.status != GNL_ERROR_ARGUMENT && error.status != GNL_ERROR_UNSUPPORTED)
        s->failure = error;
    if (problem && error.status)
        *problem = error;
    return rendered;
}

static bool render_history(search *s, uint32_t plan, flagged_text *prompt, gnl_error *problem) {
    uint32_t used = 0;
    return render(s, variables_for(s, s->desc->messages, plan, &used), &s->history_steps, prompt, problem);
}

static bool render_outline(search *s, uint32_t plan, flagged_text *prompt) {
    uint32_t used = 0;
    return render(s, variables_for(s, s->outline.messages, plan, &used), &s->outline_steps, prompt, NULL);
}

static span bytes_of(const flagged_text *prompt) {
    return (span){prompt->bytes.data, prompt->bytes.length};
}

// ---- Searching ----

static bool takes_history(search *s, uint32_t plan) {
    flagged_text prompt;
    bool rendered = render_history(s, plan, &prompt, NULL);
    flagged_text_free(&prompt);
    return rendered;
}

static bool suits(search *s, uint32_t plan) {
    if (s->failure.status)
        return false;
    uint32_t used = 0;
    json_t *variables = variables_for(s, s->outline.messages, plan, &used);
    for (size_t i = 0; variables && i < s->trial_count; i++) {
        if (s->trials[i].used == used) {
            json_decref(variables);
            return s->trials[i].suits;
        }
    }
    flagged_text prompt;
    bool fine = render(s, variables, &s->outline_steps, &prompt, NULL) &&
                (s->desc->selective || outline_is_kept(&s->outline, bytes_of(&prompt))) &&
                (!s->tries_texts || takes_history(s, plan));
    flagged_text_free(&prompt);
    if (s->trial_count < MAX_TRIALS)
        s->trials[s->trial_count++] = (struct trial){used, fine};
    return fine;
}

// Adds ever harsher reshapings until the plan suits.
static bool escalate(search *s, uint32_t *plan) {
    *plan = 0;
    if (suits(s, 0))
        return true;
    // A template that takes strings at all would print a list of parts as it is.
    uint32_t parts = suits(s, EVERY_RESHAPING) ? 0 : RESHAPE_ALL_AS_PARTS;
    uint32_t barred = s->desc->keeps_calls ? RESHAPE_ONE_CALL_A_TURN | RESHAPE_CALLS_AS_TEXT | RESHAPE_TRANSCRIPT : 0;
    for (uint32_t gentlest = 0; gentlest <= EVERY_RESHAPING; gentlest = 2 * gentlest + 1) {
        *plan = (gentlest & ~barred) | parts;
        if (suits(s, *plan))
            return true;
        *plan |= RESHAPE_ARGUMENTS_AS_STRING;
        if (suits(s, *plan))
            return true;
    }
    return false;
}

// Takes back those that the plan can do without, the harshest first.
static uint32_t relax(search *s, uint32_t plan) {
    for (uint32_t before = 0; before != plan;) {
        before = plan;
        for (uint32_t bit = RESHAPE_ALL_AS_PARTS; bit; bit /= 2)
            if (plan & bit && suits(s, plan & ~bit))
                plan &= ~bit;
    }
    return plan;
}

// A template written for strings prints a list of parts, drops it or fails. One that reads parts gives the same prompt
// for a string as for one part that holds it.
static bool reads_parts(search *s, uint32_t plan) {
    flagged_text joined = {0}, one = {0};
    bool same = render_outline(s, plan, &joined) && render_outline(s, plan | RESHAPE_PARTS_AS_ONE, &one) &&
                span_equal(bytes_of(&joined), bytes_of(&one));
    flagged_text_free(&joined);
    flagged_text_free(&one);
    return same && suits(s, plan | RESHAPE_KEEP_PARTS);
}

// Leaves `plan` at 0 if there is none.
static bool find_plan(search *s, uint32_t *plan) {
    s->trial_count = 0;
    bool found = escalate(s, plan);
    *plan = found ? relax(s, *plan) : 0;
    if (found && s->outline.has_parts && reads_parts(s, *plan))
        *plan |= RESHAPE_KEEP_PARTS;
    return found;
}

// Two things are not reshaped: another role, as there is no telling who speaks in it, and a picture or the like.
static bool check_reshapable(const json_t *messages, gnl_error *error) {
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (!has_standard_role(message))
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "messages[%zu] has the role \"%.40s\", which the chat template does not take; use \"system\", "
                        "\"user\", \"assistant\" or \"tool\"",
                        i, json_string_value(member(message, "role")));
        if (!is_textual(message))
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "messages[%zu] has a part other than text, which the chat template does not take; leave it out",
                        i);
    }
    return true;
}

static bool fit_and_render(search *s, flagged_text *prompt, gnl_error *problem) {
    uint32_t plan = 0;
    // With no plan, the template fails for another cause, or shows no message at all. It then gets them as they are.
    bool found = find_plan(s, &plan);
    if (!found && !check_reshapable(s->desc->messages, problem))
        return false;
    if (render_history(s, plan, prompt, problem))
        return true;
    // It refuses something that a text says, or an order that the outline lacks.
    s->tries_texts = true;
    return found && takes_history(s, plan | EVERY_RESHAPING) && find_plan(s, &plan) &&
           render_history(s, plan, prompt, problem);
}

bool history_render(const history_desc *desc, flagged_text *prompt, gnl_error *error) {
    const char *source = desc->jinja.source.data;
    search s = {.desc = desc, .outline = outline_of(desc->messages, source)};
    s.thinking_parts =
        strstr(source, "[THINK]") && strstr(source, "['thinking']") && !strstr(source, "reasoning_content");
    gnl_error problem = {0};
    *prompt = (flagged_text){0};
    bool rendered = s.outline.failed ? FAIL_MEMORY(&problem) : fit_and_render(&s, prompt, &problem);
    json_decref(s.outline.messages);
    const gnl_error *cause = s.failure.status ? &s.failure : &problem;
    return rendered || FAIL(error, cause->status, "%s", cause->message);
}
