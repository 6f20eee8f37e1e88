#include "chat/tools/samples.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "chat/tools/literal.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

#define SAMPLE_QUESTION "qzasked"
#define SAMPLE_ID "qzid0000" // and a digit, as Mistral's templates want nine characters

static json_t *parameter(const char *type) {
    return json_pack("{ss ss}", "type", type, "description", "It");
}

static json_t *sample_tool(const char *name) {
    json_t *list = json_pack("{ss ss s{ss}}", "type", "array", "description", "It", "items", "type", "string");
    return json_pack("{ss s{ss ss s{ss s{so so so so} s[]}}}", "type", "function", "function", "name", name,
                     "description", "Does it", "parameters", "type", "object", "properties", STRING_KEY,
                     parameter("string"), NUMBER_KEY, parameter("integer"), LIST_KEY, list, LAST_KEY,
                     parameter("integer"), "required");
}

static json_t *sample_call(const char *id, const char *name, bool has_arguments) {
    json_t *arguments = !has_arguments
                            ? json_object()
                            : json_pack("{ss si s[s] si}", STRING_KEY, STRING_START STRING_INSIDE STRING_END,
                                        NUMBER_KEY, SAMPLE_NUMBER, LIST_KEY, SAMPLE_ITEM, LAST_KEY, LAST_NUMBER);
    return json_pack("{ss ss s{ss so}}", "id", id, "type", "function", "function", "name", name, "arguments",
                     arguments);
}

static json_t *sample_reply(sample_turn turn) {
    if (turn == SAMPLE_OPEN)
        return NULL;
    if (turn == SAMPLE_TEXT)
        return json_pack("{ss ss}", "role", "assistant", "content", SAMPLE_ANSWER);
    return json_pack("{ss s[oo*]}", "role", "assistant", "tool_calls",
                     sample_call(SAMPLE_ID "1", SAMPLE_TOOL, turn != SAMPLE_NO_ARGUMENTS),
                     turn == SAMPLE_TWO_CALLS ? sample_call(SAMPLE_ID "2", SAMPLE_OTHER_TOOL, true) : NULL);
}

bool probe_hide_tools(const template_probe *probe, json_t *body) {
    bool has_own = !probe->chat_template && tokenizer_chat_template(probe->tokenizer, true).data !=
                                                tokenizer_chat_template(probe->tokenizer, false).data;
    json_object_del(body, "tools");
    return !has_own || json_object_set_new(body, "tools", json_array()) == 0;
}

// Takes `tools` over. The prompt is empty after a failure.
static text render(const template_probe *probe, sample_turn turn, json_t *tools) {
    // Some templates list tools only within a system message, and some only without one.
    const json_t *first = json_array_get(member(probe->body, "messages"), 0);
    bool instructed = has_role(first, "system") || has_role(first, "developer");
    json_t *body =
        json_pack("{s[o*{ss ss}o*] so sb sO*}", "messages",
                  instructed ? json_pack("{ss ss}", "role", "system", "content", "Help.") : NULL, "role", "user",
                  "content", SAMPLE_QUESTION, sample_reply(turn), "tools", tools, "add_generation_prompt",
                  turn == SAMPLE_OPEN, "chat_template_kwargs", member(probe->body, "chat_template_kwargs"));
    flagged_text prompt = {0};
    if (body && (!probe->without_tools || probe_hide_tools(probe, body)))
        chat_render(probe->tokenizer, &(gnl_chat_desc){.chat_template = probe->chat_template},
                    &(chat_extras){.parsed = body, .budget = probe->budget, .keeps_calls = true}, &prompt, NULL);
    json_decref(body);
    text_free(&prompt.untrusted);
    return prompt.bytes;
}

bool probe_shows_tools(const template_probe *probe) {
    json_t *tools = json_copy(member(probe->body, "tools"));
    bool listed = json_array_append_new(tools, sample_tool(SAMPLE_TOOL)) == 0;
    text prompt = render(probe, SAMPLE_OPEN, tools);
    bool shown = false;
    // A tool's description may hold a NUL.
    for (size_t at = 0; listed && !shown && at < prompt.length; at += strlen(prompt.data + at) + 1)
        shown = strstr(prompt.data + at, SAMPLE_TOOL) != NULL;
    text_free(&prompt);
    return shown;
}

static bool starts_with(const char *at, const char *word) {
    return strncmp(at, word, strlen(word)) == 0;
}

// Appends text that has no markers. A lone 0, 1 or 2 is the number of a call.
static void add_with_holes(text *out, const char *at, const char *end, bool *has_id) {
    for (const char *start = at; at < end;) {
        bool follows_word = at > start && is_word_byte(at[-1]) && at[-1] != '_';
        if (starts_with(at, SAMPLE_TOOL)) {
            text_add(out, NAME_HOLE);
            at += strlen(SAMPLE_TOOL);
        } else if (starts_with(at, SAMPLE_ID) && at[strlen(SAMPLE_ID)]) {
            text_add(out, ID_HOLE);
            at += strlen(SAMPLE_ID) + 1;
            *has_id = true;
        } else {
            bool counts = *at >= '0' && *at <= '2' && !follows_word && !is_word_byte(at[1]);
            text_append(out, counts ? ID_HOLE : at, (uint8_t)*at > BYTE_MARKER_END);
            at++;
        }
    }
}

static text as_literal(const template_probe *probe, const char *at, bool *has_id) {
    text out = {0};
    gnl_tokens tokens = {0};
    uint8_t *trusted = calloc(strlen(at) + 1, 1);
    out.failed =
        !trusted || !tokenizer_encode_prompt(probe->tokenizer, span_of(at), trusted, (token_budget){0}, &tokens, NULL);
    // The user's words come first, so a token before them is one that the tokenizer added.
    for (size_t i = 1; i < tokens.count; i++) {
        span spelling = tokenizer_spelling(probe->tokenizer, tokens.ids[i]);
        const char *found = tokenizer_is_marker(probe->tokenizer, tokens.ids[i]) ? strstr(at, spelling.data) : NULL;
        if (found) {
            add_with_holes(&out, at, found, has_id);
            text_printf(&out, MARKER("%s"), spelling.data);
            at = found + spelling.length;
        }
    }
    add_with_holes(&out, at, at + strlen(at), has_id);
    free(tokens.ids);
    free(trusted);
    return out;
}

char *probe_turn(const template_probe *probe, sample_turn turn, arena *memory, bool *has_id) {
    text prompt = render(probe, turn, json_pack("[oo]", sample_tool(SAMPLE_TOOL), sample_tool(SAMPLE_OTHER_TOOL)));
    const char *question = strstr(text_string(&prompt), SAMPLE_QUESTION);
    text literal = question ? as_literal(probe, question, has_id) : (text){.failed = true};
    size_t skipped = strlen(SAMPLE_QUESTION);
    char *made = literal.failed ? NULL : arena_string(memory, literal.data + skipped, literal.length - skipped);
    text_free(&prompt);
    text_free(&literal);
    return made;
}
