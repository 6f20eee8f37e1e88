// The grammar has checked each byte, so this only follows where the call is. White space in literals is passed over.
#include "engine/calls/call_reader.h"

#include "base/array.h"
#include "base/json_values.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static const call_form *form_of(const call_reader *reader) {
    return &reader->tools->offer.form;
}

static span span_in(const text *bytes) {
    return (span){text_string(bytes), bytes->length};
}

static text *arguments(call_reader *reader) {
    return reader->added ? &reader->items[reader->count - 1].arguments : &reader->early;
}

// Goes to `place`, and reads the pending bytes there, but for the first `used`.
static bool go_to(call_reader *reader, call_place place, size_t used, gnl_error *error) {
    text held = reader->pending;
    reader->pending = (text){0};
    reader->place = place;
    bool fine =
        used >= held.length || call_reader_add_bytes(reader, (span){held.data + used, held.length - used}, error);
    text_free(&held);
    return fine;
}

static ptrdiff_t match(const call_reader *reader, const char *literal) {
    return literal_match(literal, span_in(&reader->pending), span_of(reader->callee ? reader->callee->name : ""));
}

// Goes on to `place` once the literal has come. Bytes that do not lead up to it are dropped.
static bool seek(call_reader *reader, const char *literal, call_place place, gnl_error *error) {
    text *held = &reader->pending;
    ptrdiff_t length = 0;
    while ((length = match(reader, literal)) == LITERAL_MISSED) {
        memmove(held->data, held->data + 1, held->length - 1);
        text_truncate(held, held->length - 1);
    }
    return length == LITERAL_BEGUN || go_to(reader, place, (size_t)length, error);
}

// Whether the pending bytes end with `reader->ending`. Sets `before` to the length of those that can be no part of it.
static bool meets_ending(const call_reader *reader, size_t *before) {
    span held = span_in(&reader->pending), ending = span_in(&reader->ending);
    size_t overlap = MIN(held.length, ending.length);
    while (overlap && memcmp(held.data + held.length - overlap, ending.data, overlap) != 0)
        overlap--;
    *before = held.length - overlap;
    return overlap == ending.length;
}

static void set_ending(call_reader *reader, const char *literal) {
    text_truncate(&reader->ending, 0);
    literal_write(&reader->ending, literal, span_in(&reader->key), "");
}

// ---- Names ----

static bool add_call(call_reader *reader, gnl_error *error) {
    if (reader->added)
        return true;
    if (!ARRAY_RESERVE(reader->items, reader->capacity, reader->count + 1))
        return FAIL_MEMORY(error);
    tool_call *call = &reader->items[reader->count++];
    *call = (tool_call){.arguments = reader->early};
    reader->early = (text){0};
    reader->added = reader->certain = true;
    text_add(&call->name, reader->callee->name);
    return !call->name.failed || FAIL_MEMORY(error);
}

static bool read_opening(call_reader *reader, gnl_error *error) {
    const call_form *form = form_of(reader);
    reader->callee = NULL;
    reader->added = false;
    reader->key_count = 0;
    reader->certain |= form->certain && match(reader, form->certain) >= 0;
    if (reader->count && !form->separator)
        return true;
    return seek(reader, reader->count ? form->separator : form->opening, form->arguments_first ? IN_OBJECT : IN_NAME,
                error);
}

// A name may hold the signs that end one, so it is whole only when no tool's name goes on so.
static bool read_name(call_reader *reader, gnl_error *error) {
    const call_form *form = form_of(reader);
    span held = span_in(&reader->pending);
    const tool *longest = NULL;
    for (const tool *at = reader->tools->items; at < reader->tools->items + reader->tools->count; at++) {
        size_t length = strlen(at->name);
        if (memcmp(at->name, held.data, MIN(length, held.length)) != 0)
            continue;
        if (length >= held.length)
            return true;
        longest = !longest || length > strlen(longest->name) ? at : longest;
    }
    if (!longest) // white space, or the closing after a separator that is blank
        return go_to(reader, IN_NAME, 1, error);
    reader->callee = longest;
    // With no markup or bracket before it, a name may be a word of the answer, until arguments follow.
    if ((form->certain || (form->at_start && *form->opening)) && !add_call(reader, error))
        return false;
    text_add(arguments(reader), form->kind == FORM_LITERALS || form->kind == FORM_BARE ? "{" : "");
    call_place next = form->kind == FORM_OBJECT || form->kind == FORM_CHANNELS ? IN_MIDDLE : IN_NEXT_KEY;
    return go_to(reader, form->arguments_first ? IN_CALL_END : next, strlen(longest->name), error);
}

// ---- Arguments as an object ----

static bool read_middle(call_reader *reader, gnl_error *error) {
    const call_form *form = form_of(reader);
    return seek(reader, form->kind == FORM_CHANNELS ? "<|message|>" : form->middle,
                form->arguments_first ? IN_NAME : IN_OBJECT, error);
}

static bool read_object(call_reader *reader, char byte, gnl_error *error) {
    const call_form *form = form_of(reader);
    text_truncate(&reader->pending, 0);
    if (!reader->value.brackets.length && byte != '{')
        return true;
    if (reader->callee && !add_call(reader, error))
        return false;
    return value_read(&reader->value, byte, arguments(reader)) == VALUE_GOES_ON ||
           go_to(reader, form->arguments_first ? IN_MIDDLE : IN_CALL_END, 0, error);
}

// ---- Arguments apart ----

static bool read_next_key(call_reader *reader, gnl_error *error) {
    const call_form *form = form_of(reader);
    ptrdiff_t end = match(reader, reader->key_count ? form->call_end : form->no_arguments);
    if (end >= 0) {
        text_add(arguments(reader), "}");
        return add_call(reader, error) && go_to(reader, IN_OPENING, (size_t)end, error);
    }
    ptrdiff_t length = end == LITERAL_BEGUN ? end : match(reader, reader->key_count ? form->next_key : form->middle);
    if (length < 0)
        return true;
    set_ending(reader, form->key_end);
    return go_to(reader, IN_KEY, (size_t)length, error);
}

// Whether the bytes so far only begin a declared key, which holds what otherwise ends one.
static bool is_within_key(const call_reader *reader, size_t length) {
    json_t *declared = member(reader->callee->schema, "properties");
    span held = span_in(&reader->pending);
    if (json_object_getn(declared, held.data, length))
        return false;
    for (void *at = json_object_iter(declared); at; at = json_object_iter_next(declared, at))
        if (strncmp(json_object_iter_key(at), held.data, held.length) == 0)
            return true;
    return false;
}

static bool begin_string(call_reader *reader, size_t used, gnl_error *error) {
    text_add(arguments(reader), "\"");
    set_ending(reader, form_of(reader)->after_string);
    return go_to(reader, IN_STRING, used, error);
}

static bool read_key(call_reader *reader, gnl_error *error) {
    const call_form *form = form_of(reader);
    size_t length = 0, used = reader->pending.length;
    if (is_space(reader->pending.data[0]))
        return go_to(reader, IN_KEY, 1, error);
    if (!meets_ending(reader, &length) || is_within_key(reader, length))
        return true;
    if (!add_call(reader, error))
        return false;
    text_truncate(&reader->key, 0);
    text_append(&reader->key, reader->pending.data, length);
    text_add(arguments(reader), reader->key_count++ ? ", " : "");
    json_add_quoted(arguments(reader), span_in(&reader->key));
    text_add(arguments(reader), ": ");
    if (form->kind == FORM_LITERALS)
        return go_to(reader, IN_LITERAL, used, error);
    if (!*form->before_string &&
        member_is(tool_argument_schema(reader->callee, span_in(&reader->key)), "type", "string"))
        return begin_string(reader, used, error);
    set_ending(reader, *form->before_string ? form->before_string : form->after_other);
    return go_to(reader, *form->before_string ? IN_BEFORE_VALUE : IN_UNTYPED, used, error);
}

static bool read_before_value(call_reader *reader, gnl_error *error) {
    size_t before = 0;
    bool whole = meets_ending(reader, &before);
    if (before)
        return seek(reader, form_of(reader)->before_other, IN_LITERAL, error);
    return !whole || begin_string(reader, reader->pending.length, error);
}

// A string streams, but for what may be the start of its end.
static bool read_string(call_reader *reader, gnl_error *error) {
    text *held = &reader->pending;
    size_t length = 0;
    bool ends = meets_ending(reader, &length);
    json_add_escaped(arguments(reader), (span){held->data, length});
    text_add(arguments(reader), ends ? "\"" : "");
    memmove(held->data, held->data + length, held->length - length);
    text_truncate(held, held->length - length);
    return !ends || go_to(reader, IN_NEXT_KEY, held->length, error);
}

static bool is_valid_literal(const call_reader *reader, span value, bool *valid, gnl_error *error) {
    gnl_error problem = {0};
    grammar *g = grammar_create(reader->tokenizer, &problem);
    matcher *m = NULL;
    if (g) {
        grammar_rule nothing = grammar_sequence(g, NULL, 0);
        // Strings stay possible, so that the schema gives way just where it did for the call. No value here has a
        // quote.
        const bare_value quoted = {text_string(&reader->ending), grammar_literal(g, span_of("\"")), nothing, nothing,
                                   nothing};
        const schema_desc desc = {.schema = tool_argument_schema(reader->callee, span_in(&reader->key)),
                                  .root = reader->callee->schema,
                                  .lenient = !reader->callee->strict,
                                  .yields = !reader->callee->strict,
                                  .notation = form_of(reader)->notation,
                                  .bare = &quoted};
        if (grammar_finish(g, grammar_schema(g, &desc), &problem))
            m = matcher_create(g, reader->index, -1, &problem);
    }
    *valid = m && matcher_accept_bytes(m, value, &problem) && matcher_is_complete(m);
    matcher_free(m);
    grammar_free(g);
    return problem.status != GNL_ERROR_MEMORY || FAIL_MEMORY(error);
}

// Strings have no quotes here, so a value is a string unless the schema takes it as something else.
static bool read_untyped(call_reader *reader, gnl_error *error) {
    span value = {reader->pending.data, 0};
    if (!meets_ending(reader, &value.length))
        return true;
    bool valid = false;
    if (value.length && strchr("-0123456789[{tfnTFN", value.data[0]) && !is_valid_literal(reader, value, &valid, error))
        return false;
    for (size_t i = 0; valid && i < value.length; i++)
        value_read(&reader->value, value.data[i], arguments(reader));
    reader->value.in_word = false;
    if (!valid)
        json_add_quoted(arguments(reader), value);
    return go_to(reader, IN_NEXT_KEY, reader->pending.length, error);
}

static bool read_literal(call_reader *reader, char byte, gnl_error *error) {
    value_progress progress = value_read(&reader->value, byte, arguments(reader));
    return go_to(reader, progress == VALUE_GOES_ON ? IN_LITERAL : IN_AFTER_LITERAL, progress != VALUE_HAS_ENDED, error);
}

static bool read_after_literal(call_reader *reader, gnl_error *error) {
    ptrdiff_t length = literal_match(form_of(reader)->after_other, span_in(&reader->pending), span_in(&reader->key));
    return length < 0 || go_to(reader, IN_NEXT_KEY, (size_t)length, error);
}

// ---- Bytes and tokens ----

static bool read_byte(call_reader *reader, char byte, gnl_error *error) {
    text_append(&reader->pending, &byte, 1);
    if (reader->pending.failed)
        return FAIL_MEMORY(error);
    switch (reader->place) {
    case IN_OPENING:
        return read_opening(reader, error);
    case IN_NAME:
        return read_name(reader, error);
    case IN_MIDDLE:
        return read_middle(reader, error);
    case IN_OBJECT:
        return read_object(reader, byte, error);
    case IN_CALL_END:
        return seek(reader, form_of(reader)->call_end, IN_OPENING, error);
    case IN_NEXT_KEY:
        return read_next_key(reader, error);
    case IN_KEY:
        return read_key(reader, error);
    case IN_BEFORE_VALUE:
        return read_before_value(reader, error);
    case IN_STRING:
        return read_string(reader, error);
    case IN_UNTYPED:
        return read_untyped(reader, error);
    case IN_LITERAL:
        return read_literal(reader, byte, error);
    default:
        return read_after_literal(reader, error);
    }
}

bool call_reader_add_bytes(call_reader *reader, span bytes, gnl_error *error) {
    reader->value.notation = form_of(reader)->notation;
    for (size_t i = 0; i < bytes.length; i++) {
        if (!read_byte(reader, bytes.data[i], error))
            return false;
        if (reader->key.failed || reader->ending.failed || arguments(reader)->failed)
            return FAIL_MEMORY(error);
    }
    return true;
}

bool call_reader_add_token(call_reader *reader, int32_t token, gnl_error *error) {
    static const char quote_byte = QUOTE_BYTE;
    const char *quote = form_of(reader)->notation.quote;
    span bytes = tokenizer_spelling(reader->tokenizer, token);
    if (!tokenizer_is_marker(reader->tokenizer, token))
        bytes.data = gnl_token_bytes(reader->tokenizer, token, &bytes.length);
    else if (quote && span_is(bytes, quote) && reader->value.brackets.length)
        bytes = (span){&quote_byte, 1};
    return call_reader_add_bytes(reader, bytes, error);
}

void call_reader_rewind(call_reader *reader) {
    reader->place = IN_OPENING;
    reader->certain = false;
    text_truncate(&reader->pending, 0);
    text_truncate(&reader->early, 0);
    value_reader_free(&reader->value);
    reader->value = (value_reader){0};
}

void call_reader_free(call_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) {
        text_free(&reader->items[i].name);
        text_free(&reader->items[i].arguments);
    }
    free(reader->items);
    text_free(&reader->pending);
    text_free(&reader->early);
    text_free(&reader->key);
    text_free(&reader->ending);
    value_reader_free(&reader->value);
}
