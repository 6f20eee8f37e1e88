#include "engine/calls/value_reader.h"

#include "chat/tools/literal.h"

void json_add_escaped(text *out, span bytes) {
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

void json_add_quoted(text *out, span bytes) {
    text_add(out, "\"");
    json_add_escaped(out, bytes);
    text_add(out, "\"");
}

static void read_string(value_reader *reader, char byte, text *out) {
    if (reader->escaped) {
        const char escape[] = {'\\', byte, 0};
        text_add(out, byte == 'x' ? "\\u00" : escape + (byte == '\''));
        reader->escaped = false;
    } else if (byte == reader->quote) {
        text_add(out, "\"");
        reader->quote = 0;
    } else if (byte == '\\' && reader->quote != QUOTE_BYTE) {
        reader->escaped = true;
    } else {
        json_add_escaped(out, (span){&byte, 1});
    }
}

// A byte of a number, or of true, false or null in either spelling.
static void read_word(value_reader *reader, char byte, text *out) {
    if (reader->skipped) {
        reader->skipped--;
    } else if (byte == 'N') {
        text_add(out, "null");
        reader->skipped = sizeof "one" - 1;
    } else {
        const char lowered = (char)(byte | ' ');
        text_append(out, byte == 'T' || byte == 'F' ? &lowered : &byte, 1);
    }
}

// Such a key may hold a colon, so it is known only where its value begins with a bracket or a quote, or has ended.
// False until then.
static bool end_key(value_reader *reader, char byte, text *out) {
    const text *held = &reader->key;
    size_t colon = held->length;
    while (colon && held->data[colon - 1] != ':')
        colon--;
    bool opens = byte == QUOTE_BYTE || byte == '{' || byte == '[';
    if (!colon || !(colon == held->length ? opens : byte == ',' || byte == '}'))
        return false;
    json_add_quoted(out, (span){held->data, colon - 1});
    for (size_t at = colon - 1; at < held->length; at++)
        read_word(reader, held->data[at], out);
    text_truncate(&reader->key, 0);
    return true;
}

static void read_structure(value_reader *reader, char byte, text *out) {
    text *open = &reader->brackets;
    text_append(out, &byte, 1);
    if (byte == '{' || byte == '[')
        text_append(open, &byte, 1);
    if ((byte == '}' || byte == ']') && open->length)
        text_truncate(open, open->length - 1);
    reader->in_key =
        reader->notation.quote && (byte == '{' || byte == ',') && open->length && open->data[open->length - 1] == '{';
}

value_progress value_read(value_reader *reader, char byte, text *out) {
    if (reader->in_key && (reader->key.length || byte != '}') && !end_key(reader, byte, out)) {
        text_append(&reader->key, &byte, 1);
        out->failed |= reader->key.failed;
        return VALUE_GOES_ON;
    }
    bool was_in_word = reader->in_word;
    reader->in_key = false;
    reader->in_word = !reader->quote && byte != QUOTE_BYTE && (is_word_byte(byte) || (byte && strchr("+-.", byte)));
    if (was_in_word && !reader->in_word && !reader->brackets.length)
        return VALUE_HAS_ENDED;
    if (reader->in_word) {
        read_word(reader, byte, out);
    } else if (reader->quote) {
        read_string(reader, byte, out);
    } else if (byte == '"' || byte == '\'' || byte == QUOTE_BYTE) {
        text_add(out, "\"");
        reader->quote = byte;
    } else if (is_space(byte) && !reader->brackets.length) {
        return VALUE_GOES_ON; // it has not begun
    } else {
        read_structure(reader, byte, out);
    }
    out->failed |= reader->brackets.failed;
    return reader->in_word || reader->quote || reader->brackets.length ? VALUE_GOES_ON : VALUE_ENDS;
}

void value_reader_free(value_reader *reader) {
    text_free(&reader->brackets);
    text_free(&reader->key);
}
