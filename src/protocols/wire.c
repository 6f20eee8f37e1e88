#include "protocols/wire.h"

#include "base/json_text.h"

unsigned api_error_status(const api_error *error) {
    gnl_status status = error->cause.status;
    bool damaged_upload = status == GNL_ERROR_FORMAT && strcmp(error->param, "file") == 0;
    if (damaged_upload || status == GNL_ERROR_ARGUMENT || status == GNL_ERROR_UNSUPPORTED || status == GNL_ERROR_LIMIT)
        return 400;
    return status == GNL_ERROR_DEVICE || status == GNL_ERROR_MEMORY ? 503 : 500;
}

const char *wire_stream_type(const protocol *format) {
    return format->framing == FRAMING_LINES ? "application/x-ndjson" : "text/event-stream";
}

static void begin_chunk(text *to, stream_framing framing, const json_t *chunk) {
    const char *name = json_string_value(json_object_get(chunk, "type"));
    if (framing == FRAMING_NAMED_EVENTS && name)
        text_printf(to, "event: %s\n", name);
    text_add(to, framing == FRAMING_LINES ? "" : "data: ");
}

static void end_chunk(text *to, stream_framing framing) {
    text_add(to, framing == FRAMING_LINES ? "\n" : "\n\n");
}

void wire_append_whole(text *to, const endpoint *source, const json_t *reply) {
    if (json_is_string(reply))
        text_add(to, json_string_value(reply));
    else
        (source->codec->exact_numbers ? json_append_exact : json_append)(to, reply);
}

void wire_append_chunk(text *to, const endpoint *source, const json_t *chunk) {
    begin_chunk(to, source->protocol->framing, chunk);
    wire_append_whole(to, source, chunk);
    end_chunk(to, source->protocol->framing);
}

void wire_append_error(text *to, const protocol *format, const api_error *error, unsigned http_status,
                       size_t chunks_sent) {
    json_t *told = chunks_sent && format->error_chunk ? format->error_chunk(error, http_status, chunks_sent)
                                                      : format->error_body(error, http_status);
    if (chunks_sent)
        begin_chunk(to, format->framing, told);
    json_append(to, told);
    if (chunks_sent)
        end_chunk(to, format->framing);
    json_decref(told);
}
