#include "chat/reshape.h"

#include "base/numbers.h"
#include "chat/messages.h"

#include <stdlib.h>

// One reshaping's way through the messages.
typedef struct pass {
    json_t *in, *out;
    size_t next; // in `in`; a reshaping that takes several messages at once moves it on
    uint32_t plan;
    json_t *names;   // of the calls so far, by their ids
    bool begun;      // a message other than the system's has come
    bool user_spoke; // more recently than the assistant, not counting its calls
    bool failed;     // memory ran out
} pass;

// ---- Building. A json_t that is passed on is taken over, and NULL tells that memory ran out. ----

static void emit(pass *p, json_t *message) {
    p->failed |= json_array_append_new(p->out, message) != 0;
}

static void keep(pass *p, json_t *message) {
    emit(p, json_incref(message));
}

static json_t *with(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *without(json_t *object, const char *key) {
    json_object_del(object, key);
    return object;
}

// Frees the text.
static json_t *string_from(text *bytes) {
    json_t *string = bytes->failed ? NULL : json_stringn_nocheck(text_string(bytes), bytes->length);
    text_free(bytes);
    return string;
}

static json_t *as_string(const char *before, const json_t *content) {
    text bytes = {0};
    text_add(&bytes, before);
    content_append(&bytes, content);
    return string_from(&bytes);
}

static json_t *as_one_part(const json_t *content) {
    return json_pack("[{ss so}]", "type", "text", "text", as_string("", content));
}

static json_t *message_of(const char *role, json_t *content) {
    return json_pack("{ss so}", "role", role, "content", content);
}

// Templates tell messages apart by comparing them, so each filler has a number.
static void emit_filler(pass *p, const char *role, const char *words) {
    emit(p, with(message_of(role, json_string(words)), "filler", json_integer((json_int_t)p->next)));
}

static void add_paragraph(text *out, const json_t *content) {
    text_add(out, out->length && content ? "\n\n" : "");
    content_append(out, content);
}

static json_t *last_emitted(const pass *p) {
    return json_array_get(p->out, json_array_size(p->out) - 1);
}

static json_t *upcoming(const pass *p) {
    return json_array_get(p->in, p->next);
}

static bool is_system(const json_t *message) {
    return has_role(message, "system") || has_role(message, "developer");
}

static bool is_plain_reply(const json_t *message) {
    return has_role(message, "assistant") && !has_calls(message);
}

// ---- Calls ----

// `change` gets a copy of each call, whose function is a copy too.
static void change_calls(pass *p, json_t *message, json_t *(*change)(pass *p, json_t *call)) {
    const json_t *calls = member(message, "tool_calls");
    if (!calls) {
        keep(p, message);
        return;
    }
    json_t *changed = json_array();
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i), *copy = json_copy(call);
        copy = function_of(call) == call ? copy : with(copy, "function", json_copy(function_of(call)));
        p->failed |= json_array_append_new(changed, copy ? change(p, copy) : NULL) != 0;
    }
    emit(p, with(json_copy(message), "tool_calls", changed));
}

// Empty when there is none.
static span id_in(const json_t *object, const char *key) {
    return json_is_string(member(object, key)) ? string_span(member(object, key)) : span_of("");
}

static json_t *with_short_id(json_t *object, const char *key) {
    span id = id_in(object, key);
    return is_short_id(id) ? object : with(object, key, json_string(call_id_from(id, true).text));
}

static json_t *shorten_id(pass *p, json_t *call) {
    (void)p;
    return with_short_id(call, "id");
}

static void short_ids(pass *p, json_t *message) {
    if (has_role(message, "tool"))
        emit(p, with_short_id(json_copy(message), "tool_call_id"));
    else
        change_calls(p, message, shorten_id);
}

static json_t *label_call(pass *p, json_t *call) {
    span id = id_in(call, "id");
    json_t *name = member(function_of(call), "name");
    p->failed |= name && json_object_setn(p->names, id.data, id.length, name);
    call = function_of(call) == call ? with(call, "function", json_copy(call)) : call;
    return member(call, "type") ? call : with(call, "type", json_string("function"));
}

static void label_calls(pass *p, json_t *message) {
    span id = id_in(message, "tool_call_id");
    json_t *name = json_object_getn(p->names, id.data, id.length);
    if (has_role(message, "tool") && name && !member(message, "name"))
        emit(p, with(json_copy(message), "name", json_incref(name)));
    else
        change_calls(p, message, label_call);
}

static json_t *wrap_call(pass *p, json_t *call) {
    json_t *arguments = member(function_of(call), "arguments");
    if (!json_is_object(arguments))
        p->failed |=
            json_object_set_new(function_of(call), "arguments", json_pack("{sO}", "arguments", arguments)) != 0;
    return call;
}

static void wrap_arguments(pass *p, json_t *message) {
    change_calls(p, message, wrap_call);
}

static json_t *spell_call(pass *p, json_t *call) {
    json_t *spelled = as_string("", member(function_of(call), "arguments"));
    p->failed |= json_object_set_new(function_of(call), "arguments", spelled) != 0;
    return call;
}

static void arguments_as_string(pass *p, json_t *message) {
    change_calls(p, message, spell_call);
}

// Takes the results that come next. Gives, for each of their ids, a list of their places with the first at its end.
static json_t *take_results(pass *p) {
    size_t first = p->next;
    while (has_role(upcoming(p), "tool"))
        p->next++;
    json_t *by_id = json_object();
    for (size_t at = p->next; at-- > first;) {
        span id = id_in(json_array_get(p->in, at), "tool_call_id");
        if (!json_object_getn(by_id, id.data, id.length))
            json_object_setn_new(by_id, id.data, id.length, json_array());
        json_t *places = json_object_getn(by_id, id.data, id.length);
        p->failed |= json_array_append_new(places, json_integer((json_int_t)at)) != 0;
    }
    return by_id;
}

// The first with this id that is left, or else the first with no id. 0 when there is none.
static size_t claim_result(json_t *by_id, span id) {
    json_t *places = json_object_getn(by_id, id.data, id.length);
    places = json_array_size(places) ? places : json_object_get(by_id, "");
    size_t last = json_array_size(places) - 1, place = (size_t)json_integer_value(json_array_get(places, last));
    json_array_remove(places, last);
    return place;
}

// Each call is followed by its own result.
static void one_call_a_turn(pass *p, json_t *message) {
    const json_t *calls = member(message, "tool_calls");
    if (json_array_size(calls) < 2) {
        keep(p, message);
        return;
    }
    size_t first = p->next;
    json_t *by_id = take_results(p);
    bool *claimed = calloc(p->next - first + 1, sizeof *claimed);
    p->failed |= !claimed;
    for (size_t i = 0; claimed && i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        json_t *turn = i ? json_pack("{sO}", "role", member(message, "role")) : json_copy(message);
        emit(p, with(turn, "tool_calls", json_pack("[O]", call)));
        size_t place = claim_result(by_id, id_in(call, "id"));
        if (place) {
            keep(p, json_array_get(p->in, place));
            claimed[place - first] = true;
        }
    }
    for (size_t at = first; claimed && at < p->next; at++)
        if (!claimed[at - first])
            keep(p, json_array_get(p->in, at));
    free(claimed);
    json_decref(by_id);
}

static void preamble_as_reasoning(pass *p, json_t *message) {
    const json_t *reasoning = member(message, "reasoning_content");
    if (!has_calls(message) || !has_content(message) || !json_string_length(reasoning)) {
        keep(p, message);
        return;
    }
    text joined = {0};
    add_paragraph(&joined, reasoning);
    add_paragraph(&joined, member(message, "content"));
    emit(p, with(without(json_copy(message), "content"), "reasoning_content", string_from(&joined)));
}

static void preamble_apart(pass *p, json_t *message) {
    bool both = has_calls(message) && has_content(message);
    if (both)
        emit(p, without(without(json_copy(message), "tool_calls"), "reasoning_content"));
    emit(p, both ? without(json_copy(message), "content") : json_incref(message));
}

static void calls_as_text(pass *p, json_t *message) {
    const json_t *calls = member(message, "tool_calls");
    if (!calls || !is_textual(message)) {
        keep(p, message);
        return;
    }
    text said = {0};
    content_append(&said, member(message, "content"));
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *function = function_of(json_array_get(calls, i));
        text_add(&said, said.length ? "\n\nTool call: " : "Tool call: ");
        content_append(&said, member(function, "name"));
        text_add(&said, " ");
        content_append(&said, member(function, "arguments"));
    }
    emit(p, with(without(json_copy(message), "tool_calls"), "content", string_from(&said)));
}

static void results_as_user(pass *p, json_t *message) {
    if (has_role(message, "tool") && is_textual(message))
        emit(p, message_of("user", as_string("Tool result: ", member(message, "content"))));
    else
        keep(p, message);
}

static void stray_results_as_user(pass *p, json_t *message) {
    if (has_calls(last_emitted(p)) || has_role(last_emitted(p), "tool"))
        keep(p, message);
    else
        results_as_user(p, message);
}

// ---- Roles ----

static void keep_as(pass *p, json_t *message, bool renamed, const char *role) {
    emit(p, renamed ? with(json_copy(message), "role", json_string(role)) : json_incref(message));
}

static void developer_as_system(pass *p, json_t *message) {
    keep_as(p, message, has_role(message, "developer"), "system");
}

// It stays in its place, so the prompt before it is still the one that the cache holds.
static void later_systems_as_user(pass *p, json_t *message) {
    p->begun |= !is_system(message);
    keep_as(p, message, is_system(message) && p->begun, "user");
}

static void system_as_user(pass *p, json_t *message) {
    keep_as(p, message, is_system(message), "user");
}

static void drop_empty_replies(pass *p, json_t *message) {
    bool is_needed = !upcoming(p) && (p->plan & RESHAPE_CONTINUED || !last_emitted(p));
    if (!is_plain_reply(message) || has_content(message) || is_needed)
        keep(p, message);
}

// Joins `message` with those after it, as long as each two belong together. The last one gives all but the texts.
static void join_run(pass *p, json_t *message, bool (*belong)(const json_t *, const json_t *)) {
    size_t first = p->next - 1;
    for (; belong(message, upcoming(p)) && is_textual(message) && is_textual(upcoming(p)); p->next++)
        message = upcoming(p);
    if (first == p->next - 1) {
        keep(p, message);
        return;
    }
    text content = {0}, reasoning = {0};
    for (size_t at = first; at < p->next; at++) {
        const json_t *part = json_array_get(p->in, at);
        add_paragraph(&content, has_content(part) ? member(part, "content") : NULL);
        add_paragraph(&reasoning, member(part, "reasoning_content"));
    }
    json_t *joined = with(json_copy(message), "content", string_from(&content));
    emit(p, reasoning.length || reasoning.failed ? with(joined, "reasoning_content", string_from(&reasoning)) : joined);
    text_free(&reasoning);
}

static bool both_are_systems(const json_t *a, const json_t *b) {
    return is_system(a) && is_system(b);
}

static void join_systems(pass *p, json_t *message) {
    join_run(p, message, both_are_systems);
}

static bool are_one_turn(const json_t *a, const json_t *b) {
    return (has_role(a, "user") && has_role(b, "user")) || (is_plain_reply(a) && has_role(b, "assistant"));
}

static void join_neighbours(pass *p, json_t *message) {
    join_run(p, message, are_one_turn);
}

static void open_with_user(pass *p, json_t *message) {
    bool speaks = has_role(message, "assistant") || has_role(message, "tool");
    if (!p->begun && speaks)
        emit_filler(p, "user", "Begin.");
    p->begun |= speaks || has_role(message, "user");
    keep(p, message);
    if (!p->begun && !upcoming(p))
        emit_filler(p, "user", "Begin.");
}

// Mistral's templates want the user and the assistant in turn, and count neither calls nor results.
static void alternate_around_calls(pass *p, json_t *message) {
    const json_t *last = last_emitted(p);
    bool after_calls = has_calls(last) || has_role(last, "tool");
    if (has_role(message, "user") && p->user_spoke && after_calls)
        emit_filler(p, "assistant", "OK.");
    if (has_calls(message) && is_plain_reply(last))
        emit_filler(p, "user", "Continue.");
    p->user_spoke = !is_plain_reply(message) && (p->user_spoke || has_role(message, "user") || has_calls(message));
    keep(p, message);
}

// Calls and results are text by now.
static void transcript(pass *p, json_t *message) {
    size_t first = p->next - 1, end = json_array_size(p->in) - (p->plan & RESHAPE_CONTINUED ? 1 : 0);
    text all = {0};
    size_t at = first;
    for (; at < end && has_standard_role(json_array_get(p->in, at)) && is_textual(json_array_get(p->in, at)); at++) {
        add_paragraph(&all, member(json_array_get(p->in, at), "role"));
        text_add(&all, ": ");
        content_append(&all, member(json_array_get(p->in, at), "content"));
    }
    p->next = MAX(at, p->next);
    bool as_it_was = at == first || (at == first + 1 && has_role(message, "user"));
    emit(p, as_it_was ? json_incref(message) : message_of("user", string_from(&all)));
    text_free(&all);
}

// ---- Content ----

static void empty_content(pass *p, json_t *message) {
    emit(p, member(message, "content") ? json_incref(message) : with(json_copy(message), "content", json_string("")));
}

static void null_content(pass *p, json_t *message) {
    emit(p, member(message, "content") ? json_incref(message) : with(json_copy(message), "content", json_null()));
}

static void parts_as_one(pass *p, json_t *message) {
    const json_t *content = member(message, "content");
    emit(p, is_text_parts(content) ? with(json_copy(message), "content", as_one_part(content)) : json_incref(message));
}

static void all_as_parts(pass *p, json_t *message) {
    const json_t *content = member(message, "content");
    emit(p, json_is_string(content) ? with(json_copy(message), "content", as_one_part(content)) : json_incref(message));
}

static void join_parts(pass *p, json_t *message) {
    const json_t *content = member(message, "content");
    bool joins = is_text_parts(content) && !(p->plan & (RESHAPE_ALL_AS_PARTS | RESHAPE_PARTS_AS_ONE));
    emit(p, joins ? with(json_copy(message), "content", as_string("", content)) : json_incref(message));
}

// In the order in which they run, so that none undoes an earlier one.
static const struct {
    reshaping bit;
    void (*take)(pass *p, json_t *message);
} passes[] = {
    {RESHAPE_DEVELOPER_AS_SYSTEM, developer_as_system},
    {RESHAPE_DROP_EMPTY_REPLIES, drop_empty_replies},
    {RESHAPE_CALLS_AS_TEXT, calls_as_text},
    {RESHAPE_RESULTS_AS_USER, results_as_user},
    {RESHAPE_STRAY_RESULTS_AS_USER, stray_results_as_user},
    {RESHAPE_TRANSCRIPT, transcript},
    {RESHAPE_JOIN_SYSTEMS, join_systems},
    {RESHAPE_LATER_SYSTEMS_AS_USER, later_systems_as_user},
    {RESHAPE_SYSTEM_AS_USER, system_as_user},
    {RESHAPE_JOIN_NEIGHBOURS, join_neighbours},
    {RESHAPE_LABEL_CALLS, label_calls},
    {RESHAPE_ONE_CALL_A_TURN, one_call_a_turn},
    {RESHAPE_PREAMBLE_APART, preamble_apart},
    {RESHAPE_PREAMBLE_AS_REASONING, preamble_as_reasoning},
    {RESHAPE_OPEN_WITH_USER, open_with_user},
    {RESHAPE_ALTERNATE_AROUND_CALLS, alternate_around_calls},
    {RESHAPE_SHORT_IDS, short_ids},
    {RESHAPE_ARGUMENTS_AS_STRING, arguments_as_string},
    {RESHAPE_WRAP_ARGUMENTS, wrap_arguments},
    {RESHAPE_EMPTY_CONTENT, empty_content},
    {RESHAPE_NULL_CONTENT, null_content},
    {RESHAPE_PARTS_AS_ONE, parts_as_one},
    {RESHAPE_ALL_AS_PARTS, all_as_parts},
    {RESHAPE_KEEP_PARTS, join_parts}, // runs unless its bit is set
};

json_t *reshape(json_t *messages, uint32_t plan, uint32_t *used) {
    uint32_t running = plan ^ RESHAPE_KEEP_PARTS;
    if (plan & RESHAPE_ARGUMENTS_AS_STRING)
        running &= ~(uint32_t)RESHAPE_WRAP_ARGUMENTS;
    *used = 0;
    json_incref(messages);
    for (size_t i = 0; messages && i < COUNT_OF(passes); i++) {
        if (!(running & passes[i].bit))
            continue;
        pass p = {.in = messages, .out = json_array(), .plan = plan, .names = json_object()};
        while (upcoming(&p) && !p.failed)
            passes[i].take(&p, json_array_get(messages, p.next++));
        *used |= json_equal(messages, p.out) ? 0 : passes[i].bit;
        json_decref(p.names);
        json_decref(messages);
        if (p.failed)
            json_decref(p.out);
        messages = p.failed ? NULL : p.out;
    }
    return messages;
}
