#include "chat/outline.h"

#include "base/numbers.h"
#include "chat/messages.h"

#include <stdio.h>
#include <stdlib.h>

// Digits alone, which no escaping or change of case alters.
#define MARK "80931476"
enum { MARK_DIGITS = 8 };
enum { KEPT_TURNS = 4 }; // at each end, where templates have most of their special cases

// ---- Marks ----

static json_t *next_mark(outline *made) {
    return json_sprintf(MARK "%0*u", MARK_DIGITS, (unsigned)made->marks++);
}

// Takes `value` over.
static void put(outline *made, json_t *object, const char *key, json_t *value) {
    made->failed |= json_object_set_new(object, key, value) != 0;
}

static bool has_words(const json_t *string) {
    return json_is_string(string) && strspn(json_string_value(string), " \t\r\n") < json_string_length(string);
}

static void mark_text(outline *made, json_t *object, const char *key) {
    if (has_words(member(object, key)))
        put(made, object, key, next_mark(made));
}

// Replaces the member with a list of copies of its items, and returns that.
static json_t *copy_items(outline *made, json_t *object, const char *key) {
    const json_t *list = member(object, key);
    if (!json_is_array(list))
        return NULL;
    json_t *copies = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        made->failed |= json_array_append_new(copies, json_copy(json_array_get(list, i))) != 0;
    put(made, object, key, copies);
    return made->failed ? NULL : copies;
}

// Mistral's templates check only an id's length, but their models know only letters and digits.
static void expose_id(outline *made, json_t *object, const char *key) {
    span id = string_span(member(object, key));
    if (id.length == SHORT_ID_LENGTH && !is_short_id(id))
        put(made, object, key, json_pack("s%+", id.data, id.length, "_"));
}

static void mark_call(outline *made, json_t *call) {
    if (function_of(call) != call)
        put(made, call, "function", json_copy(function_of(call)));
    json_t *function = function_of(call);
    bool is_object = json_is_object(member(function, "arguments"));
    put(made, function, "arguments", is_object ? json_pack("{so}", "a", next_mark(made)) : next_mark(made));
    expose_id(made, call, "id");
}

// A role of the template's own may carry a setting, which need not show.
static bool is_own_role(const json_t *message, const char *source) {
    if (has_standard_role(message))
        return false;
    char quoted[2][40];
    snprintf(quoted[0], sizeof quoted[0], "'%.32s'", json_string_value(member(message, "role")));
    snprintf(quoted[1], sizeof quoted[1], "\"%.32s\"", json_string_value(member(message, "role")));
    return strstr(source, quoted[0]) || strstr(source, quoted[1]);
}

// Reasoning gets no mark, as templates leave out that of earlier turns on purpose.
static void add_message(outline *made, json_t *message, const char *source) {
    json_t *copy = json_copy(message);
    made->failed |= json_array_append_new(made->messages, copy) != 0;
    if (made->failed || is_own_role(message, source))
        return;
    made->has_parts |= is_text_parts(member(copy, "content"));
    mark_text(made, copy, "content");
    const json_t *parts = copy_items(made, copy, "content"), *calls = copy_items(made, copy, "tool_calls");
    for (size_t i = 0; !made->failed && i < json_array_size(parts); i++)
        mark_text(made, json_array_get(parts, i), "text");
    for (size_t i = 0; !made->failed && i < json_array_size(calls); i++)
        mark_call(made, json_array_get(calls, i));
    if (has_words(member(copy, "reasoning_content")))
        put(made, copy, "reasoning_content", json_string("Hm."));
    expose_id(made, copy, "tool_call_id");
}

bool outline_is_kept(const outline *made, span prompt) {
    bool *seen = calloc(made->marks + 1, sizeof *seen);
    size_t kept = 0, length = sizeof MARK - 1;
    for (size_t at = 0; seen && at + length + MARK_DIGITS <= prompt.length; at++) {
        if (memcmp(prompt.data + at, MARK, length) != 0)
            continue;
        char digits[MARK_DIGITS + 1] = {0};
        size_t number = strtoul(memcpy(digits, prompt.data + at + length, MARK_DIGITS), NULL, 10);
        kept += number < made->marks && !seen[number];
        seen[MIN(number, made->marks)] = true;
    }
    free(seen);
    return kept == made->marks;
}

// ---- Turns ----

// A message, with the results that follow it.
typedef struct turn {
    size_t first, end;
    uint32_t shape; // all of it that a template is likely to look at
} turn;

static uint32_t shape_of_content(const json_t *message) {
    const json_t *content = member(message, "content");
    if (json_is_array(content))
        return 3 + (uint32_t)MIN(json_array_size(content), 2);
    return has_words(content) ? 2 : content != NULL;
}

static turn turn_at(const json_t *messages, size_t first) {
    const json_t *message = json_array_get(messages, first), *calls = member(message, "tool_calls");
    turn found = {first, first + 1, 0};
    uint32_t results = 0, odd_calls = 0;
    for (; has_role(json_array_get(messages, found.end), "tool"); found.end++)
        results |= 1U << shape_of_content(json_array_get(messages, found.end));
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        odd_calls |= json_is_object(member(function_of(call), "arguments")) ? 0 : 1;
        odd_calls |= is_short_id(string_span(member(call, "id"))) ? 0 : 2;
    }
    const uint64_t traits[] = {span_hash(string_span(member(message, "role"))),
                               shape_of_content(message),
                               has_words(member(message, "reasoning_content")),
                               MIN(json_array_size(calls), 2),
                               MIN(found.end - first - 1, 2),
                               results,
                               odd_calls};
    found.shape = (uint32_t)span_hash((span){(const char *)traits, sizeof traits});
    return found;
}

// Some templates compare each message with every other, so a long history should be rendered only once. This cuts out
// the stretches that lead back to the shape they began with, unless they have two shapes in a row for the first time.
static size_t drop_repeats(outline *made, turn *turns, size_t count) {
    json_t *pairs = json_object(), *places = json_object(); // by shape: its latest place among those kept
    size_t kept = 0, settled = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t pair[] = {turns[i].shape, kept ? turns[kept - 1].shape : 0};
        const char *key = (const char *)pair;
        size_t place = (size_t)json_integer_value(json_object_getn(places, key, sizeof *pair));
        if (i < KEPT_TURNS || i + KEPT_TURNS >= count || !json_object_getn(pairs, key, sizeof pair))
            settled = kept;
        else if (place >= settled && place < kept && turns[place].shape == turns[i].shape)
            kept = place;
        made->failed |= json_object_setn_new_nocheck(pairs, key, sizeof pair, json_true()) ||
                        json_object_setn_new_nocheck(places, key, sizeof *pair, json_integer((json_int_t)kept));
        turns[kept++] = turns[i];
    }
    json_decref(pairs);
    json_decref(places);
    return kept;
}

outline outline_of(const json_t *messages, const char *source) {
    turn *turns = calloc(json_array_size(messages) + 1, sizeof *turns);
    outline made = {.messages = json_array(), .failed = !turns};
    size_t count = 0;
    for (size_t at = 0; turns && at < json_array_size(messages); at = turns[count++].end)
        turns[count] = turn_at(messages, at);
    count = drop_repeats(&made, turns, count);
    for (size_t i = 0; i < count; i++)
        for (size_t at = turns[i].first; at < turns[i].end; at++)
            add_message(&made, json_array_get(messages, at), source);
    free(turns);
    return made;
}
