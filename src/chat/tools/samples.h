// Renders small conversations through a template, to see how it writes tools and calls.
#pragma once

#include "base/arena.h"
#include "chat/request.h"

// Words that no template has. The keys are in the order of the alphabet, as some templates sort them.
#define SAMPLE_TOOL "qzfirst"
#define SAMPLE_OTHER_TOOL "qzsecond"
#define SAMPLE_ANSWER "qzsaid"
#define STRING_KEY "qza"
#define NUMBER_KEY "qzb"
#define LIST_KEY "qzc"
#define LAST_KEY "qzd"
#define STRING_START "qzstart"
#define STRING_INSIDE "\"<&\n" // shows whether the template escapes
#define STRING_END "qzend"
#define SAMPLE_NUMBER 70311
#define SAMPLE_ITEM "qzitem"
#define LAST_NUMBER 70313

typedef enum sample_turn {
    SAMPLE_OPEN, // the generation prompt
    SAMPLE_TEXT,
    SAMPLE_CALL,
    SAMPLE_TWO_CALLS,
    SAMPLE_NO_ARGUMENTS,
} sample_turn;

typedef struct template_probe {
    const gnl_tokenizer *tokenizer;
    const char *chat_template; // NULL is the model's own
    const json_t *body;        // of the request, whose settings count
    token_budget budget;
    bool without_tools; // the template is not given their definitions
} template_probe;

// Takes the tools out of `body`, in the way that keeps the model's template for tools in use.
bool probe_hide_tools(const template_probe *probe, json_t *body);
// Whether the request's tools reach the prompt.
bool probe_shows_tools(const template_probe *probe);
// All that follows the user's words, as a literal with a hole for each id and for the first tool's name. NULL if the
// template fails, or memory ran out.
char *probe_turn(const template_probe *probe, sample_turn turn, arena *memory, bool *has_id);
