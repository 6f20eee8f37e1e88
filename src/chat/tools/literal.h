// The fixed text of a form of tool calls. A literal is a C string in which a few control bytes have a meaning.
#pragma once

#include "base/text.h"

#include <stddef.h>

#define ID_HOLE "\1"   // a call's id or number, which is not kept
#define NAME_HOLE "\2" // the tool's name, once more
#define KEY_HOLE "\3"  // the argument's key, once more
#define MAYBE(literal) "\4" literal "\5"
#define MARKER(spelling) "\6" spelling "\7" // the vocabulary has a token for it

enum { BYTE_ID = 1, BYTE_NAME, BYTE_KEY, BYTE_OPTIONAL, BYTE_OPTIONAL_END, BYTE_MARKER, BYTE_MARKER_END };

#define WHITE_SPACE " \t\r\n"

static inline bool is_space(char byte) {
    return byte && strchr(WHITE_SPACE, byte);
}

static inline const char *skip_space(const char *at) {
    return at + strspn(at, WHITE_SPACE);
}

static inline bool is_word_byte(char byte) {
    return (uint8_t)byte > 0x7f || byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

// Literals are compared and cut by atoms: a marker, a tag such as </call> or [CALL], a word, or any other byte.
size_t atom_length(const char *at);
// Whether the atom is a marker or a tag.
bool atom_is_markup(const char *at);
// In bytes, of whole atoms.
size_t literal_common_start(const char *a, const char *b);
size_t literal_common_end(const char *a, const char *b);

// Appends the bytes of a literal that has no hole but for `filling`, without its optional parts. Markers stand between
// two of `fence`.
void literal_write(text *out, const char *literal, span filling, const char *fence);

enum { LITERAL_MISSED = -1, LITERAL_BEGUN = -2 };
// How many of `bytes` make up the literal, white space aside, or one of those two.
ptrdiff_t literal_match(const char *literal, span bytes, span filling);
