#include "jinja/strings.h"

#include <utf8proc.h>

bool utf8_is_valid(span bytes) {
    for (size_t at = 0; at < bytes.length;)
        if (utf8_next(bytes, &at) < 0)
            return false;
    return true;
}

int32_t utf8_next(span bytes, size_t *at) {
    int32_t code = -1;
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)bytes.data + *at, (utf8proc_ssize_t)(bytes.length - *at), &code);
    *at += size > 0 ? (size_t)size : 1;
    return code;
}

static bool starts_character(char byte) {
    return ((uint8_t)byte & 0xc0) != 0x80;
}

int32_t utf8_previous(span bytes, size_t *at) {
    do
        --*at;
    while (*at && !starts_character(bytes.data[*at]));
    size_t start = *at;
    return utf8_next(bytes, &start);
}

bool unicode_is_space(int32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property(code);
    return property->category == UTF8PROC_CATEGORY_ZS || property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_B || property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool words_include(const char *words, span word) {
    for (const char *end = NULL; (end = strchr(words, ' ')); words = end + 1)
        if (span_equal((span){words, (size_t)(end - words)}, word))
            return true;
    return false;
}

bool string_fits(jinja *j, uint64_t bytes) {
    if (bytes > JINJA_MAX_STRING_BYTES)
        jinja_fail(j, GNL_ERROR_LIMIT, "a string or the prompt is over %d MiB", JINJA_MAX_STRING_BYTES >> 20);
    return !j->failed;
}

value string_create(jinja *j, span bytes, bool untrusted) {
    value s = value_allocate(j, VALUE_STRING, bytes.length);
    if (s.length) {
        memcpy(s.store->data, bytes.data, s.length);
        memset((char *)s.store->data + s.length, untrusted, s.length);
    }
    return s;
}

value string_required(jinja *j, value v) {
    if (v.kind == VALUE_STRING)
        return v;
    value_reject(j, v, "take a string from");
    return EMPTY_STRING;
}

size_t string_characters(jinja *j, value s) {
    span bytes = string_span(s);
    size_t count = 0;
    if (jinja_spend_bytes(j, bytes.length))
        for (size_t i = 0; i < bytes.length; i++)
            count += starts_character(bytes.data[i]);
    return count;
}

size_t string_offset(jinja *j, value s, int64_t index) {
    span bytes = string_span(s);
    size_t start = index < 0 ? bytes.length : 0;
    size_t at = start;
    for (; index < 0 && at > 0; index += starts_character(bytes.data[at]))
        at--;
    while (index > 0 && at < bytes.length)
        if (++at < bytes.length)
            index -= starts_character(bytes.data[at]);
    jinja_spend(j, (MAX(at, start) - MIN(at, start)) / 8);
    return at;
}

static bool matches_at(jinja *j, span bytes, span needle, size_t at) {
    return jinja_spend(j, 1 + (needle.length / 64)) && memcmp(bytes.data + at, needle.data, needle.length) == 0;
}

size_t string_find(jinja *j, value s, value needle, size_t from) {
    span bytes = string_span(s);
    span wanted = string_span(needle);
    if (!wanted.length)
        return from;
    for (size_t at = from; at + wanted.length <= bytes.length && !j->failed; at++) {
        const char *hit = memchr(bytes.data + at, wanted.data[0], bytes.length - wanted.length - at + 1);
        size_t reached = hit ? (size_t)(hit - bytes.data) : bytes.length;
        jinja_spend(j, (reached - at) / 128);
        at = reached;
        if (hit && matches_at(j, bytes, wanted, at))
            return at;
    }
    return NOT_FOUND;
}

size_t string_find_last(jinja *j, value s, value needle) {
    for (size_t end = s.length + 1; end-- > needle.length && !j->failed;)
        if (matches_at(j, string_span(s), string_span(needle), end - needle.length))
            return end - needle.length;
    return NOT_FOUND;
}

// Removes characters from one end for as long as their being in the set (or white space) equals `member`.
static value drop_while(jinja *j, value s, value set, bool member, bool from_right) {
    while (s.length && jinja_spend(j, 1)) {
        size_t at = from_right ? s.length : 0;
        int32_t code = from_right ? utf8_previous(string_span(s), &at) : string_next(s, &at);
        value head = value_part(s, 0, at);
        value tail = value_part(s, at, s.length);
        bool found =
            value_given(set) ? string_find(j, set, from_right ? tail : head, 0) != NOT_FOUND : unicode_is_space(code);
        if (found != member)
            break;
        s = from_right ? head : tail;
    }
    return s;
}

value string_strip(jinja *j, value s, value characters, int sides) {
    if (value_given(characters))
        characters = string_required(j, characters);
    if (sides & SIDE_LEFT)
        s = drop_while(j, s, characters, true, false);
    return sides & SIDE_RIGHT ? drop_while(j, s, characters, true, true) : s;
}

// Cuts the next piece off `rest`. MISSING when only one is left.
static value cut_piece(jinja *j, value *rest, value separator, bool from_right) {
    size_t start = 0;
    size_t end = 0;
    if (value_given(separator)) {
        start = from_right ? string_find_last(j, *rest, separator) : string_find(j, *rest, separator, 0);
        if (start == NOT_FOUND)
            return MISSING;
        end = start + separator.length;
    } else {
        uint32_t left = drop_while(j, *rest, NONE, false, from_right).length;
        if (!left)
            return MISSING;
        start = end = from_right ? left : rest->length - left;
    }
    value head = value_part(*rest, 0, start);
    value tail = value_part(*rest, end, rest->length);
    *rest = from_right ? head : tail;
    return from_right ? tail : head;
}

value string_split(jinja *j, value s, value separator, int64_t limit, bool from_right) {
    bool by_space = !value_given(separator);
    if (!by_space && !string_required(j, separator).length)
        return RAISE(j, "cannot split at an empty separator");
    value pieces = EMPTY_LIST;
    while (!j->failed) {
        if (by_space)
            s = drop_while(j, s, NONE, true, from_right);
        value piece = pieces.length == limit ? MISSING : cut_piece(j, &s, separator, from_right);
        if (piece.kind == VALUE_MISSING)
            break;
        list_push(j, &pieces, piece);
    }
    if (s.length || !by_space)
        list_push(j, &pieces, s);
    if (!from_right)
        return pieces;
    value ordered = EMPTY_LIST;
    for (uint32_t i = pieces.length; i-- > 0;)
        list_push(j, &ordered, list_at(pieces, i));
    return ordered;
}

static bool ends_line(int32_t code) {
    return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 || code == 0x2028 ||
           code == 0x2029;
}

value string_lines(jinja *j, value s, bool keep_ends) {
    value lines = EMPTY_LIST;
    size_t start = 0;
    for (size_t at = 0; at < s.length && jinja_spend(j, 1);) {
        size_t end = at;
        int32_t code = string_next(s, &at);
        if (!ends_line(code))
            continue;
        at += code == '\r' && at < s.length && string_span(s).data[at] == '\n';
        list_push(j, &lines, value_part(s, start, keep_ends ? at : end));
        start = at;
    }
    if (start < s.length)
        list_push(j, &lines, value_part(s, start, s.length));
    return lines;
}

value string_replace(jinja *j, value s, value old, value replacement, int64_t limit) {
    flagged_text out = {0};
    size_t copied = 0;
    for (size_t at = 0; limit != 0 && at <= s.length && !j->failed; limit -= limit > 0) {
        at = string_find(j, s, old, at);
        if (at == NOT_FOUND)
            break;
        flagged_add_string(j, &out, value_part(s, copied, at));
        flagged_add_string(j, &out, replacement);
        copied = at += old.length;
        if (!old.length) // it matches between all characters
            string_next(s, &at);
    }
    flagged_add_string(j, &out, value_part(s, copied, s.length));
    return flagged_finish(j, &out);
}

value string_join(jinja *j, value separator, value items) {
    flagged_text out = {0};
    for (uint32_t i = 0; i < items.length && !j->failed; i++) {
        if (i)
            flagged_add_string(j, &out, separator);
        flagged_add_string(j, &out, string_required(j, list_at(items, i)));
    }
    return flagged_finish(j, &out);
}

value string_escape_html(jinja *j, value s) {
    static const char special[] = "&<>'\"";
    static const char entities[][6] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    if (s.markup)
        return s;
    flagged_text out = {0};
    for (size_t i = 0; i < s.length && !j->failed; i++) {
        span byte = {string_span(s).data + i, 1};
        const char *found = memchr(special, byte.data[0], COUNT_OF(entities));
        flagged_add(j, &out, found ? span_of(entities[found - special]) : byte, string_flags(s)[i]);
    }
    s = flagged_finish(j, &out);
    s.markup = true;
    return s;
}

static bool append_flagged(jinja *j, flagged_text *out, span bytes, const char *flags) {
    if (!jinja_spend(j, 2 + (bytes.length / 16)) || !string_fits(j, (uint64_t)out->bytes.length + bytes.length) ||
        !jinja_reserve(j, 2 * (uint64_t)bytes.length))
        return false;
    text_append(&out->bytes, bytes.data, bytes.length);
    text_append(&out->untrusted, flags, bytes.length);
    return jinja_check_memory(j, !out->bytes.failed && !out->untrusted.failed);
}

void flagged_add(jinja *j, flagged_text *out, span bytes, bool untrusted) {
    if (append_flagged(j, out, bytes, bytes.data)) // the bytes only make room for their flags
        memset(out->untrusted.data + out->untrusted.length - bytes.length, untrusted, bytes.length);
}

void flagged_add_string(jinja *j, flagged_text *out, value s) {
    append_flagged(j, out, string_span(s), string_flags(s));
}

void flagged_add_character(jinja *j, flagged_text *out, int32_t code, bool untrusted) {
    uint8_t bytes[4];
    size_t length = (size_t)utf8proc_encode_char(code, bytes);
    flagged_add(j, out, (span){(const char *)bytes, length}, untrusted);
}

void flagged_repeat(jinja *j, flagged_text *out, char byte, int64_t count) {
    if (count > 0 && string_fits(j, (uint64_t)count))
        while (count-- && !j->failed)
            flagged_add(j, out, (span){&byte, 1}, false);
}

value flagged_finish(jinja *j, flagged_text *out) {
    value s = value_allocate(j, VALUE_STRING, out->bytes.length);
    if (s.length && out->bytes.data && out->untrusted.data) {
        memcpy(s.store->data, out->bytes.data, s.length);
        memcpy((char *)s.store->data + s.length, out->untrusted.data, s.length);
    }
    j->memory -= 2 * out->bytes.length;
    flagged_text_free(out);
    return s;
}
