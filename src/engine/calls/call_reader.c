#include "engine/calls/call_reader.h"

#include "base/array.h"
#include "base/numbers.h"
#include "chat/json_values.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

// Stands for Gemma's quote token. No UTF-8 text has this byte.
static const char QUOTE = '\xff';

static text *arguments(const call_reader *reader) {
    return &reader->items[reader->count - 1].arguments;
}

static span pending(const call_reader *reader) {
    return (span){text_string(&reader->pending), reader->pending.length};
}

static void go_to(call_reader *reader, call_place place) {
    reader->place = place;
    text_truncate(&reader->pending, 0);
}

// Removes it too.
static bool ends_with(text *bytes, const char *ending) {
    size_t length = strlen(ending);
    if (bytes->length < length || memcmp(bytes->data + bytes->length - length, ending, length) != 0)
        return false;
    text_truncate(bytes, bytes->length - length);
    return true;
}

static void add_escaped(text *out, span bytes) {
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    for (size_t i = 0; i < bytes.length; i++) {
        const char *found = memchr(special, bytes.data[i], sizeof special - 1);
        if (found)
            text_append(out, (char[]){'\\', letters[found - special]}, 2);
        else if ((uint8_t)bytes.data[i] < ' ')
            text_printf(out, "\\u%04x", bytes.data[i]);
        else
            text_append(out, &bytes.data[i], 1);
    }
}

static void add_quoted(text *out, span bytes) {
    text_add(out, "\"");
    add_escaped(out, bytes);
    text_add(out, "\"");
}

// ---- JSON, and Gemma's notation ----

static void follow_brackets(call_reader *reader, char byte) {
    text_append(arguments(reader), &byte, 1);
    if (byte == '{' || byte == '[')
        text_append(&reader->brackets, &byte, 1);
    if (byte == '}' || byte == ']')
        text_truncate(&reader->brackets, reader->brackets.length - 1);
    go_to(reader, reader->brackets.length ? IN_ARGUMENTS : BEFORE_NAME);
}

static void read_json(call_reader *reader, char byte) {
    if (reader->place == IN_ARGUMENTS && byte != '"') {
        follow_brackets(reader, byte);
        return;
    }
    text_append(arguments(reader), &byte, 1);
    if (reader->place != IN_STRING)
        reader->place = IN_STRING;
    else if (byte == '\\' || byte == '"')
        reader->place = byte == '"' ? IN_ARGUMENTS : IN_ESCAPE;
}

// A key has no quotes and may hold a colon, so it is known only where its value begins with a bracket or a quote, or
// has ended. False until then.
static bool end_gemma_key(call_reader *reader, char byte) {
    span held = pending(reader);
    size_t colon = held.length;
    while (colon && held.data[colon - 1] != ':')
        colon--;
    bool opens = byte == QUOTE || byte == '{' || byte == '[';
    if (!colon || !(colon == held.length ? opens : byte == ',' || byte == '}'))
        return false;
    add_quoted(arguments(reader), (span){held.data, colon - 1});
    text_append(arguments(reader), held.data + colon - 1, held.length - colon + 1);
    go_to(reader, IN_ARGUMENTS);
    return true;
}

static void read_gemma(call_reader *reader, char byte) {
    const text *open = &reader->brackets;
    if (reader->place == IN_KEY && (reader->pending.length || byte != '}') && !end_gemma_key(reader, byte)) {
        text_append(&reader->pending, &byte, 1);
    } else if (byte == QUOTE) {
        text_add(arguments(reader), "\"");
        reader->place = reader->place == IN_STRING ? IN_ARGUMENTS : IN_STRING;
    } else if (reader->place == IN_STRING) {
        add_escaped(arguments(reader), (span){&byte, 1});
    } else {
        follow_brackets(reader, byte);
        if ((byte == '{' || byte == ',') && open->length && open->data[open->length - 1] == '{')
            reader->place = IN_KEY;
    }
}

// ---- XML ----

static const tool *callee(const call_reader *reader) {
    return tools_find(reader->tools, text_string(&reader->items[reader->count - 1].name));
}

static bool is_valid_json(const call_reader *reader, span value, bool *valid, gnl_error *error) {
    const schema_desc desc = {.schema = reader->schema, .root = callee(reader)->schema, .name = "", .lenient = true};
    gnl_error problem = {0};
    grammar *g = grammar_create(reader->tokenizer, &problem);
    matcher *m = NULL;
    if (g && grammar_finish(g, grammar_schema(g, &desc), &problem))
        m = matcher_create(g, reader->index, -1, &problem);
    *valid = m && matcher_accept_bytes(m, value, &problem) && matcher_is_complete(m);
    matcher_free(m);
    grammar_free(g);
    return problem.status != GNL_ERROR_MEMORY || FAIL_MEMORY(error);
}

// Strings have no quotes here, so a value is a string unless the schema takes it as something else.
static bool add_xml_value(call_reader *reader, gnl_error *error) {
    static const char *const python[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    span value = pending(reader);
    for (size_t i = 0; i < COUNT_OF(python); i++)
        value = span_is(value, python[i][0]) ? span_of(python[i][1]) : value;
    bool valid = false;
    if (value.length && strchr("-0123456789[{tfn", value.data[0]) && !is_valid_json(reader, value, &valid, error))
        return false;
    if (valid)
        text_append(arguments(reader), value.data, value.length);
    else
        add_quoted(arguments(reader), pending(reader));
    return true;
}

static void begin_xml_value(call_reader *reader) {
    text *out = arguments(reader);
    reader->schema = tool_argument_schema(callee(reader), pending(reader));
    bool is_string = member_is(reader->schema, "type", "string");
    text_add(out, out->length > 1 ? ", " : "");
    add_quoted(out, pending(reader));
    text_add(out, is_string ? ": \"" : ": ");
    go_to(reader, is_string ? IN_STRING : IN_VALUE);
}

// A string streams, but for what may be the start of its end.
static void continue_xml_string(call_reader *reader) {
    span held = pending(reader);
    if (held.length < sizeof XML_PARAMETER_END && memcmp(held.data, XML_PARAMETER_END, held.length) == 0)
        return;
    bool new_line = held.data[held.length - 1] == '\n';
    add_escaped(arguments(reader), (span){held.data, held.length - new_line});
    text_truncate(&reader->pending, 0);
    text_add(&reader->pending, new_line ? "\n" : "");
}

static bool read_xml(call_reader *reader, char byte, gnl_error *error) {
    text_append(&reader->pending, &byte, 1);
    if (reader->place == IN_KEY) {
        if (ends_with(&reader->pending, ">\n"))
            begin_xml_value(reader);
    } else if (reader->place == IN_ARGUMENTS) {
        if (ends_with(&reader->pending, XML_PARAMETER)) {
            go_to(reader, IN_KEY);
        } else if (ends_with(&reader->pending, XML_FUNCTION_END)) {
            text_add(arguments(reader), "}");
            go_to(reader, BEFORE_NAME);
        }
    } else if (ends_with(&reader->pending, XML_PARAMETER_END)) {
        if (reader->place == IN_STRING)
            text_add(arguments(reader), "\"");
        else if (!add_xml_value(reader, error))
            return false;
        go_to(reader, IN_ARGUMENTS);
    } else if (reader->place == IN_STRING) {
        continue_xml_string(reader);
    }
    return true;
}

// ---- Calls ----

static bool begin_call(call_reader *reader, gnl_error *error) {
    if (!ARRAY_RESERVE(reader->items, reader->capacity, reader->count + 1))
        return FAIL_MEMORY(error);
    reader->items[reader->count++] = (tool_call){.name = reader->pending};
    reader->pending = (text){0};
    if (!callee(reader))
        return FAIL(error, GNL_ERROR_FORMAT, "the model called a tool that the request lacks; try again");
    bool xml = reader->tools->format->style == CALLS_XML;
    text_add(arguments(reader), xml ? "{" : "");
    reader->place = xml ? IN_ARGUMENTS : BEFORE_ARGUMENTS;
    return true;
}

static bool read_byte(call_reader *reader, char byte, gnl_error *error) {
    const call_format *format = reader->tools->format;
    if (reader->place == IN_NAME && !is_name_byte(byte) && !begin_call(reader, error))
        return false;
    if (reader->place == BEFORE_ARGUMENTS && byte == '{')
        reader->place = IN_ARGUMENTS;
    if (reader->place < IN_ARGUMENTS) {
        text_append(&reader->pending, &byte, (uint8_t)byte > ' ');
        if (reader->place == BEFORE_NAME && ends_with(&reader->pending, format->before_name))
            go_to(reader, IN_NAME);
        return true;
    }
    if (format->style == CALLS_XML)
        return read_xml(reader, byte, error);
    (format->style == CALLS_GEMMA ? read_gemma : read_json)(reader, byte);
    return true;
}

bool call_reader_add_bytes(call_reader *reader, span bytes, gnl_error *error) {
    for (size_t i = 0; i < bytes.length; i++) {
        if (!read_byte(reader, bytes.data[i], error))
            return false;
        if (reader->pending.failed || reader->brackets.failed || (reader->count && arguments(reader)->failed))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool call_reader_add_token(call_reader *reader, int32_t token, gnl_error *error) {
    span bytes = tokenizer_spelling(reader->tokenizer, token);
    if (!tokenizer_is_marker(reader->tokenizer, token))
        bytes.data = gnl_token_bytes(reader->tokenizer, token, &bytes.length);
    else if (span_is(bytes, GEMMA_QUOTE))
        bytes = (span){&QUOTE, 1};
    return call_reader_add_bytes(reader, bytes, error);
}

void call_reader_rewind(call_reader *reader) {
    go_to(reader, BEFORE_NAME);
}

void call_reader_free(call_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) {
        text_free(&reader->items[i].name);
        text_free(&reader->items[i].arguments);
    }
    free(reader->items);
    text_free(&reader->pending);
    text_free(&reader->brackets);
}
