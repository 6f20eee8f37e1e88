#include "chat/tools/offer.h"

#include "base/numbers.h"
#include "chat/messages.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>

// ---- Forms that cannot be learnt ----

#define WRITING(before, call, between, after)                                                                          \
    "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}{{ '" before "' if loop.first else '" between    \
    "' }}" call "{{ '" after "' if loop.last }}{% endfor %}{% endfor %}"
#define JSON_CALL "{{ c.function | tojson }}"

// Some templates list tools, and leave it to the caller to write earlier calls. These write them as those models do, so
// that they can be learnt after all. The last is also what an instruction asks for.
static const struct {
    const char *sign; // in the template, or a token of the vocabulary
    const char *source;
} unwritten[] = {
    {"<|tool_call_start|>", // LFM2
     WRITING("<|tool_call_start|>[",
             "{{ c.function.name }}({% for k, v in c.function.arguments.items() %}{{ ', ' if not loop.first }}"
             "{{ k }}={{ v | tojson }}{% endfor %})",
             ", ", "]<|tool_call_end|>")},
    {"<|tool_call|>", WRITING("<|tool_call|>[", JSON_CALL, ", ", "]")}, // Granite 3
    {"<tool_call>", WRITING("<tool_call>\\n", JSON_CALL, "\\n</tool_call>\\n<tool_call>\\n", "\\n</tool_call>")},
};

static const char *source_of(const template_probe *probe) {
    const char *source =
        probe->chat_template ? probe->chat_template : tokenizer_chat_template(probe->tokenizer, true).data;
    return source ? source : "";
}

static bool has_marker(const template_probe *probe, const char *spelling) {
    return tokenizer_is_marker(probe->tokenizer, tokenizer_find(probe->tokenizer, spelling));
}

static bool speaks_harmony(const template_probe *probe) {
    const char *source = source_of(probe);
    return strstr(source, "<|channel|>") && strstr(source, "functions.") && has_marker(probe, "<|channel|>") &&
           has_marker(probe, "<|message|>");
}

static const call_form harmony = {.kind = FORM_CHANNELS,
                                  .opening = " to=functions.",
                                  .middle = MARKER("<|channel|>") "commentary json" MARKER("<|message|>"),
                                  .call_end = "",
                                  .closing = ""};

bool offer_plan(tool_offer *offer, const template_probe *probe, gnl_error *error) {
    *offer = (tool_offer){.listed = probe_shows_tools(probe), .written = true};
    if (speaks_harmony(probe)) {
        offer->form = harmony;
        return true;
    }
    template_probe other = *probe;
    other.without_tools = !offer->listed;
    if (form_learn(&offer->form, &other) || (!offer->listed && form_learn(&offer->form, probe)))
        return true;
    size_t row = 0;
    bool fits = false;
    for (; row < COUNT_OF(unwritten) && !fits; row++)
        fits =
            offer->listed && (strstr(source_of(probe), unwritten[row].sign) || has_marker(probe, unwritten[row].sign));
    // A template's own words would ask for a form that gunnel cannot read.
    offer->listed = fits;
    offer->written = false;
    other = (template_probe){.tokenizer = probe->tokenizer, .chat_template = unwritten[row - 1].source};
    return form_learn(&offer->form, &other) || FAIL_MEMORY(error);
}

// ---- Messages ----

// A character of the last private plane that the request lacks.
static bool choose_fence(tool_offer *offer, const json_t *body, gnl_error *error) {
    enum { CHOICES = 4096 };
    bool used[CHOICES] = {0};
    text all = {0};
    content_append_json(&all, body);
    for (const char *at = text_string(&all); (at = strstr(at, "\xf4\x80")) && at[2] && at[3]; at += 4)
        used[(at[2] & 63) * 64 + (at[3] & 63)] = true;
    bool fine = !all.failed || FAIL_MEMORY(error);
    text_free(&all);
    for (unsigned i = 0; fine && i < CHOICES; i++)
        if (!used[i])
            return snprintf(offer->fence, sizeof offer->fence, "\xf4\x80%c%c", 0x80 + i / 64, 0x80 + i % 64) > 0;
    return fine &&
           FAIL(error, GNL_ERROR_LIMIT, "the request has every character from U+100000 to U+100FFF; leave one out");
}

// Frees `words`.
static bool add_paragraph(json_t *message, text *words) {
    json_t *content = member(message, "content");
    text joined = {.failed = words->failed};
    if (!json_is_array(content)) {
        content_append(&joined, content);
        text_add(&joined, joined.length ? "\n\n" : "");
    }
    text_append(&joined, words->data, words->length);
    json_t *string = joined.failed ? NULL : json_stringn(text_string(&joined), joined.length);
    text_free(&joined);
    text_free(words);
    return json_is_array(content)
               ? !json_array_append_new(content, json_pack("{ss so}", "type", "text", "text", string))
               : !json_object_set_new(message, "content", string);
}

static bool add_instruction(tool_offer *offer, json_t *messages, const json_t *tools) {
    text words = {0};
    text_add(&words, "You can call these tools:\n");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        text_add(&words, "\n");
        content_append_json(&words, function_of(json_array_get(tools, i)));
    }
    json_t *example = json_pack("[{ss s{ss}}]", "name", "tool_name", "arguments", "parameter_name", "value");
    if (offer->form.kind != FORM_CHANNELS) {
        text_add(&words, "\n\nTo call a tool, write its name and its arguments in this form:\n\n");
        form_write(&words, &offer->form, example, offer->fence);
        text_add(&words, "\n\nThe result will follow in the next message. If no tool is needed, answer as usual.");
    }
    words.failed |= !example;
    json_decref(example);
    const json_t *first = json_array_get(messages, 0);
    offer->inserted = !has_role(first, "system") && !has_role(first, "developer");
    if (offer->inserted)
        words.failed |= json_array_insert_new(messages, 0, json_pack("{ss}", "role", "system")) != 0;
    return add_paragraph(json_array_get(messages, 0), &words);
}

static bool write_calls(const tool_offer *offer, json_t *message) {
    text calls = {0};
    form_write(&calls, &offer->form, member(message, "tool_calls"), offer->fence);
    return add_paragraph(message, &calls) && json_object_del(message, "tool_calls") == 0;
}

// A model that knows no tools has never seen their role.
static bool write_result(json_t *message) {
    text result = {0};
    text_add(&result, "<tool_response>\n");
    content_append(&result, member(message, "content"));
    text_add(&result, "\n</tool_response>");
    json_object_clear(message);
    result.failed |= json_object_set_new(message, "role", json_string("user")) != 0;
    return add_paragraph(message, &result);
}

bool offer_apply(tool_offer *offer, const template_probe *probe, json_t *body, gnl_error *error) {
    json_t *messages = member(body, "messages");
    if ((offer->listed && offer->written) || !json_array_size(messages))
        return true;
    if (!messages_normalize(messages, source_of(probe), error) || !choose_fence(offer, body, error))
        return false;
    // Calls that become text would pass for the start of the reply.
    bool fine = !has_calls(json_array_get(messages, json_array_size(messages) - 1)) ||
                member(body, "add_generation_prompt") || !json_object_set(body, "add_generation_prompt", json_true());
    for (size_t i = 0; fine && !offer->written && i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        if (has_calls(message))
            fine = write_calls(offer, message);
        else if (has_role(message, "tool") && !offer->listed && is_textual(message))
            fine = write_result(message);
    }
    if (fine && !offer->listed)
        fine = add_instruction(offer, messages, member(body, "tools")) && probe_hide_tools(probe, body);
    return fine || FAIL_MEMORY(error);
}
