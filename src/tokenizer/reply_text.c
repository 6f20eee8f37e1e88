#include "tokenizer/reply_text.h"

#include "base/arena.h"
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { MAX_STOPS = 256, MAX_STOP_BYTES = 4096 };

struct reply_text {
    const gnl_tokenizer *tokenizer;
    arena memory;
    span stops[MAX_STOPS];
    size_t stop_count;
    text partial; // bytes that begin a character
    text held;    // whole characters that begin a stop string
    text out;
    span found; // the stop string that ended it
    bool drop_space, stopped;
};

static bool add_stop(reply_text *reply, span stop, gnl_error *error) {
    if (stop.length > MAX_STOP_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "a stop string is %zu bytes long and the limit is %d; shorten it",
                    stop.length, MAX_STOP_BYTES);
    if (valid_utf8_length(stop) < stop.length)
        return FAIL(error, GNL_ERROR_ARGUMENT, "a stop string is not valid UTF-8; pass it as UTF-8");
    if (!stop.length)
        return true;
    stop.data = arena_string(&reply->memory, stop.data, stop.length);
    reply->stops[reply->stop_count++] = stop;
    return stop.data || FAIL_MEMORY(error);
}

reply_text *reply_text_create(const gnl_tokenizer *tokenizer, int32_t previous, const char *const *stop,
                              size_t stop_count, gnl_error *error) {
    reply_text *reply = calloc(1, sizeof *reply);
    bool ok = reply || FAIL_MEMORY(error);
    if (stop_count > MAX_STOPS)
        ok = FAIL(error, GNL_ERROR_LIMIT, "there are %zu stop strings and the limit is %d; pass fewer", stop_count,
                  MAX_STOPS);
    for (size_t i = 0; ok && i < stop_count; i++)
        ok = add_stop(reply, span_of(stop && stop[i] ? stop[i] : ""), error);
    if (!ok) {
        reply_text_free(reply);
        return NULL;
    }
    reply->tokenizer = tokenizer;
    reply->drop_space = tokenizer_spaces_after(tokenizer, previous);
    return reply;
}

void reply_text_free(reply_text *reply) {
    if (!reply)
        return;
    arena_free(&reply->memory);
    text_free(&reply->partial);
    text_free(&reply->held);
    text_free(&reply->out);
    free(reply);
}

static void drop_front(text *buffer, size_t length) {
    if (!length)
        return;
    memmove(buffer->data, buffer->data + length, buffer->length - length);
    text_truncate(buffer, buffer->length - length);
}

// How many of these bytes could begin a character, given that they hold no whole one.
static size_t unfinished_length(span bytes) {
    size_t best = 0;
    for (size_t length = 1; length <= MIN(bytes.length, 3); length++) {
        // Every lead byte accepts 0x80 or 0xbf next.
        char endings[2][4] = {"\x80\x80\x80", "\xbf\xbf\xbf"};
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            int32_t code = 0;
            endings[i][3] = endings[i][0];
            memcpy(endings[i], bytes.data, length);
            if (character_at((span){endings[i], 4}, 0, &code) > length)
                best = length;
        }
    }
    return best;
}

// Moves whole characters from `partial` to `held`, with one U+FFFD for each broken one.
static void take_characters(reply_text *reply, bool last) {
    span rest = {text_string(&reply->partial), reply->partial.length};
    while (rest.length) {
        size_t length = valid_utf8_length(rest);
        if (length) {
            text_append(&reply->held, rest.data, length);
        } else {
            length = unfinished_length(rest);
            if (length == rest.length && !last)
                break;
            length = MAX(length, 1);
            text_add(&reply->held, "\xef\xbf\xbd");
        }
        rest = (span){rest.data + length, rest.length - length};
    }
    drop_front(&reply->partial, reply->partial.length - rest.length);
}

// The held text before the first place where a stop string begins, or may yet turn out to begin.
static size_t find_stop(reply_text *reply, bool last) {
    for (size_t at = 0; at < reply->held.length; at++) {
        bool undecided = false;
        for (size_t i = 0; i < reply->stop_count; i++) {
            span stop = reply->stops[i];
            size_t length = MIN(stop.length, reply->held.length - at);
            if (memcmp(reply->held.data + at, stop.data, length) != 0)
                continue;
            if (length == stop.length && !reply->stopped)
                reply->found = stop;
            reply->stopped |= length == stop.length;
            undecided = !last;
        }
        if (reply->stopped || undecided)
            return at;
    }
    return reply->held.length;
}

bool reply_text_add(reply_text *reply, int32_t token, bool last, span *out, bool *stopped, gnl_error *error) {
    span bytes = {0};
    bytes.data = gnl_token_bytes(reply->tokenizer, token, &bytes.length);
    return reply_text_add_bytes(reply, bytes, last, out, stopped, error);
}

bool reply_text_add_bytes(reply_text *reply, span bytes, bool last, span *out, bool *stopped, gnl_error *error) {
    text_truncate(&reply->out, 0);
    if (!reply->stopped) {
        size_t skipped = reply->drop_space && bytes.length && bytes.data[0] == ' ';
        reply->drop_space = reply->drop_space && !bytes.length;
        text_append(&reply->partial, bytes.data + skipped, bytes.length - skipped);
        take_characters(reply, last);
        size_t ready = find_stop(reply, last);
        text_append(&reply->out, reply->held.data, ready);
        drop_front(&reply->held, ready);
    }
    *out = (span){text_string(&reply->out), reply->out.length};
    *stopped = reply->stopped;
    return !(reply->partial.failed || reply->held.failed || reply->out.failed) || FAIL_MEMORY(error);
}

span reply_text_stop(const reply_text *reply) {
    return reply->found;
}

char *gnl_detokenize(const gnl_tokenizer *tokenizer, const int32_t *tokens, size_t count, size_t *length,
                     gnl_error *error) {
    if (!tokenizer || (count && !tokens) || !length) {
        error_set(error, GNL_ERROR_ARGUMENT, "gnl_detokenize needs a tokenizer, tokens and a place for the length");
        return NULL;
    }
    reply_text *reply = reply_text_create(tokenizer, -1, NULL, 0, error);
    text whole = {0};
    text_add(&whole, "");
    bool fine = reply != NULL, stopped = false;
    for (size_t i = 0; fine && i < count; i++) {
        span part = span_of("");
        if ((uint32_t)tokens[i] >= tokenizer_size(tokenizer))
            fine = FAIL(error, GNL_ERROR_ARGUMENT, "token %d is outside the vocabulary; use ids from 0 to %u",
                        tokens[i], tokenizer_size(tokenizer) - 1);
        else
            fine = reply_text_add(reply, tokens[i], i + 1 == count, &part, &stopped, error);
        text_append(&whole, part.data, part.length);
    }
    reply_text_free(reply);
    if (!fine || (whole.failed && !FAIL_MEMORY(error)))
        text_free(&whole);
    *length = whole.length;
    return whole.data;
}
