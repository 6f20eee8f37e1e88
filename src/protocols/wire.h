// A protocol's paths, and what they share on the wire: the framing of streams, and the shape of errors.
#pragma once

#include "protocols/protocol.h"

typedef struct protocol protocol;

typedef enum model_need { NEEDS_TEXT, NEEDS_EMBEDDINGS, NEEDS_TOKENIZER, NEEDS_SPEECH, NEEDS_RERANKING } model_need;

// A path that takes a POST, and needs a model.
typedef struct endpoint {
    const char *path; // also its name in metrics and the log
    const protocol *protocol;
    const codec *codec;
    model_need needs;
} endpoint;

typedef enum stream_framing {
    FRAMING_EVENTS,       // server-sent events
    FRAMING_NAMED_EVENTS, // each with its chunk's "type" for a name
    FRAMING_LINES,        // a line of JSON for each chunk
} stream_framing;

struct protocol {
    const char *prefix;        // of its paths, known or not; NULL claims none
    const endpoint *endpoints; // up to one with no path
    stream_framing framing;
    const char *stream_end; // the bytes after a stream that went well; may be NULL
    // These give NULL when memory ran out. The second ends a stream, and may be NULL if it is the same as the first.
    json_t *(*error_body)(const api_error *error, unsigned http_status);
    json_t *(*error_chunk)(const api_error *error, unsigned http_status, size_t chunks_sent);
};

// 400 when the request is at fault, 503 when the device failed or memory ran out, and otherwise 500.
unsigned api_error_status(const api_error *error);

// The Content-Type of its streams.
const char *wire_stream_type(const protocol *format);
// Appends a reply that is not streamed; a string as it is. NULL stands for memory that ran out, here and below.
void wire_append_whole(text *to, const endpoint *source, const json_t *reply);
void wire_append_chunk(text *to, const endpoint *source, const json_t *chunk);
// Appends the body of a refusal. After chunks the status has gone out already, so there it is the stream's last.
void wire_append_error(text *to, const protocol *format, const api_error *error, unsigned http_status,
                       size_t chunks_sent);
