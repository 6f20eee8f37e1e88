#include "pictures/places.h"

#include "chat/messages.h"
#include "platform/platform.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// The first `wanted` at or after `from` that fits, or the prompt's length.
static size_t find(const flagged_text *prompt, size_t from, span wanted, bool trusted) {
    for (size_t at = from; at + wanted.length <= prompt->bytes.length; at++) {
        if (prompt->bytes.data[at] != wanted.data[0] ||
            memcmp(prompt->bytes.data + at, wanted.data, wanted.length) != 0)
            continue;
        size_t clean = 0;
        while (clean < wanted.length && !prompt->untrusted.data[at + clean])
            clean++;
        if (!trusted || clean == wanted.length)
            return at;
    }
    return prompt->bytes.length;
}

// ---- By the template's own placeholders, as the model's processor does ----

// A placeholder does not tell which picture it is, and the results of calls may change their order.
static bool keeps_order(const picture_list *list, const json_t *messages) {
    for (size_t i = 0; i < list->count; i++)
        if (member(json_array_get(messages, list->items[i].message), "tool_call_id"))
            return false;
    return true;
}

static bool find_placeholders(const flagged_text *prompt, span placeholder, picture_place *places, size_t count) {
    size_t found = 0;
    for (size_t at = 0; (at = find(prompt, at, placeholder, true)) < prompt->bytes.length; at += placeholder.length) {
        if (found == count)
            return false;
        places[found] = (picture_place){at, at + placeholder.length, found};
        found++;
    }
    return found == count;
}

static bool render_parts(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, chat_extras extras,
                         flagged_text *prompt) {
    extras.parsed = json_deep_copy(extras.parsed);
    bool rendered = extras.parsed && chat_render(tokenizer, chat, &extras, prompt, NULL);
    json_decref(extras.parsed);
    return rendered;
}

// ---- By marks in the text, which go through any template and any reshaping ----

// A mark is a random stem, which no message can foresee, and the picture's number. Digits pass every filter.
enum { STEM_DIGITS = 20, NUMBER_DIGITS = 10 };

// Makes one string of a message's parts. `*next` is its first picture, and moves past its last.
static bool mark_message(json_t *message, const picture_list *list, size_t *next, const char *stem) {
    const json_t *parts = member(message, "content");
    size_t index = list->items[*next].message;
    text joined = {0};
    bool after_text = false;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        bool is_picture = *next < list->count && list->items[*next].message == index && list->items[*next].part == i;
        text_add(&joined, after_text && !is_picture ? "\n" : "");
        if (is_picture)
            text_printf(&joined, "%s%0*zu", stem, NUMBER_DIGITS, (*next)++);
        else
            content_append(&joined, member(part, member(part, "text") ? "text" : "refusal"));
        after_text = !is_picture;
    }
    bool fine = !joined.failed &&
                json_object_set_new(message, "content", json_stringn_nocheck(joined.data, joined.length)) == 0;
    text_free(&joined);
    return fine;
}

static bool find_marks(const flagged_text *prompt, span stem, picture_place *places, size_t count, gnl_error *error) {
    bool *seen = calloc(count + 1, sizeof *seen), sound = true;
    if (!seen)
        return FAIL_MEMORY(error);
    size_t found = 0, length = STEM_DIGITS + NUMBER_DIGITS;
    for (size_t at = 0; sound && (at = find(prompt, at, stem, false)) + length <= prompt->bytes.length; at += length) {
        char digits[NUMBER_DIGITS + 1] = {0};
        unsigned long long number =
            strtoull(memcpy(digits, prompt->bytes.data + at + STEM_DIGITS, NUMBER_DIGITS), NULL, 10);
        sound = number < count && !seen[number];
        if (sound) {
            seen[number] = true;
            places[found++] = (picture_place){at, at + length, (size_t)number};
        }
    }
    free(seen);
    return (sound && found == count) ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "the chat template leaves out or repeats a message that has a picture; use a template that shows each "
                "message once");
}

bool places_render(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, const chat_extras *extras,
                   const picture_list *list, const char *placeholder, flagged_text *prompt, picture_place *places,
                   gnl_error *error) {
    const json_t *messages = member(extras->parsed, "messages");
    if (keeps_order(list, messages) && render_parts(tokenizer, chat, *extras, prompt) &&
        find_placeholders(prompt, span_of(placeholder), places, list->count))
        return true;
    flagged_text_free(prompt);
    if (extras->prefill)
        text_truncate(extras->prefill, 0);
    char stem[STEM_DIGITS + 1];
    snprintf(stem, sizeof stem, "%0*" PRIu64, STEM_DIGITS, platform_random());
    for (size_t next = 0; next < list->count;)
        if (!mark_message(json_array_get(messages, list->items[next].message), list, &next, stem))
            return FAIL_MEMORY(error);
    return chat_render(tokenizer, chat, extras, prompt, error) &&
           find_marks(prompt, span_of(stem), places, list->count, error);
}
