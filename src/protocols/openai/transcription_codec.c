#include "base/numbers.h"
#include "engine/speech.h"
#include "formats/file_names.h"
#include "protocols/form.h"
#include "protocols/members.h"
#include "protocols/openai/transcriptions.h"

enum { MOST_FIELDS = 256, MOST_FIELD_BYTES = 65536 };

typedef struct transcription_job {
    protocol_request base;
    text file;
    gnl_recording *own_recording;
    gnl_transcription *work;
    response_format format;
    bool has_words;
} transcription_job;

// A form has only strings, so those of numbers and flags are read as JSON. Python's requests sends True.
static json_t *value_of(const char *name, span value) {
    json_t *string = json_stringn(value.data, value.length), *parsed = NULL;
    const char *spelled = string ? json_string_value(string) : "";
    if (strcmp(name, "temperature") == 0)
        parsed = json_loads(spelled, JSON_DECODE_ANY, NULL);
    else if (strcmp(name, "stream") == 0 && (name_matches(spelled, "true") || name_matches(spelled, "false")))
        parsed = json_boolean(name_matches(spelled, "true"));
    if (!parsed)
        return string;
    json_decref(string);
    return parsed;
}

// An empty field is one that was left out, and those named "list[]" are a list's items.
static bool add_field(json_t *body, form_field field, api_error *error) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)MIN(field.name.length, sizeof name), field.name.data);
    bool is_item = name_ends_with(name, "[]");
    name[strlen(name) - (is_item ? 2 : 0)] = '\0';
    if (!field.value.length)
        return true;
    json_t *value = field.value.length <= MOST_FIELD_BYTES ? value_of(name, field.value) : NULL;
    json_t *list = is_item ? json_object_get(body, name) : NULL;
    if (json_is_array(list) ? json_array_append_new(list, value) == 0
                            : json_object_set_new(body, name, is_item ? json_pack("[o]", value) : value) == 0)
        return true;
    return REFUSE(error, NULL, GNL_ERROR_ARGUMENT,
                  "a field of the form is not UTF-8 text of at most %d bytes; send the recording as \"file\"",
                  MOST_FIELD_BYTES);
}

static bool read_form(transcription_job *job, span form, json_t *body, api_error *error) {
    form_reader reader = form_begin(form);
    span file = {0};
    size_t count = 0;
    for (form_field field; form_next(&reader, &field);) {
        if (++count > MOST_FIELDS)
            return REFUSE(error, NULL, GNL_ERROR_LIMIT, "the form has more than %d fields; send fewer", MOST_FIELDS);
        if (span_is(field.name, "file") && file.data)
            return REFUSE(error, "file", GNL_ERROR_ARGUMENT, "the form has several files; send one in each request");
        if (span_is(field.name, "file"))
            file = field.value;
        else if (!add_field(body, field, error))
            return false;
    }
    if (!reader.complete || !file.data)
        return REFUSE(error, "file", GNL_ERROR_ARGUMENT, "%s; send it as curl does with -F file=@recording.mp3",
                      reader.complete ? "the form has no \"file\"" : "the body is not whole multipart/form-data");
    text_append(&job->file, file.data, file.length);
    if (job->file.failed)
        return FAIL_MEMORY(&error->cause);
    job->own_recording = gnl_recording_open_bytes(job->file.data, job->file.length, &error->cause);
    return job->own_recording || api_error_blame(error, "file", NULL);
}

static bool read_job(protocol_request *request, gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    transcription_job *job = (transcription_job *)request;
    if (!engine->transcriber)
        return REFUSE(error, "model", GNL_ERROR_UNSUPPORTED,
                      "this model cannot transcribe; use Whisper, such as hf:openai/whisper-base");
    json_t *body = desc->recording ? NULL : json_object();
    bool read = desc->recording ? members_parse(&body, desc->request_json, error)
                                : read_form(job, (span){desc->request_json, desc->form_bytes}, body, error);
    gnl_transcription_desc asked = {.recording = desc->recording ? desc->recording : job->own_recording,
                                    .translate = request->codec == &openai_translations};
    read = read && transcription_request_read(body, &asked, &job->format, &request->ignored, error) &&
           member_flag(body, "stream", &request->stream, error) &&
           (job->work = gnl_transcription_start(engine->transcriber, &asked, &error->cause)) &&
           (request->reply = speech_prepare(engine, job->work, error));
    json_decref(body);
    return read;
}

static bool append_delta(json_t *chunks, const char *words) {
    return json_array_append_new(chunks, json_pack("{ss ss}", "type", "transcript.text.delta", "delta", words)) == 0;
}

static bool hear(protocol_request *request, const gnl_event *event, json_t *chunks) {
    transcription_job *job = (transcription_job *)request;
    if (!request->stream)
        return true;
    if (event->kind == GNL_EVENT_TEXT) {
        size_t skipped = job->has_words ? 0 : strspn(event->text, " \t\r\n");
        job->has_words = true;
        return append_delta(chunks, event->text + skipped);
    }
    json_t *whole = transcription_reply(gnl_transcription_result(job->work), RESPONSE_JSON);
    json_t *last = json_pack("{ss sO}", "type", "transcript.text.done", "text", json_object_get(whole, "text"));
    json_decref(whole);
    return json_array_append_new(chunks, last) == 0;
}

static bool keep_alive(protocol_request *request, json_t *chunks) {
    (void)request;
    return append_delta(chunks, "");
}

static json_t *whole_reply(protocol_request *request) {
    const transcription_job *job = (transcription_job *)request;
    return transcription_reply(gnl_transcription_result(job->work), job->format);
}

static size_t whole_bytes(const protocol_request *request) {
    enum { SEGMENT_BYTES = 400 };
    return gnl_transcription_result(((const transcription_job *)request)->work)->segment_count * SEGMENT_BYTES;
}

static void clear_job(protocol_request *request) {
    transcription_job *job = (transcription_job *)request;
    gnl_transcription_free(job->work);
    gnl_recording_close(job->own_recording);
    text_free(&job->file);
}

static const char *form_reply_type(span form) {
    span format = form_find(form, "response_format");
    if (span_is(format, "vtt"))
        return "text/vtt; charset=utf-8";
    return span_is(format, "text") || span_is(format, "srt") ? "text/plain; charset=utf-8" : "application/json";
}

#define SPEECH_CODEC                                                                                                   \
    {sizeof(transcription_job),         read_job, .hear = hear, whole_reply, whole_bytes, clear_job, keep_alive,       \
     .form_reply_type = form_reply_type}

const codec openai_transcriptions = SPEECH_CODEC, openai_translations = SPEECH_CODEC;
