// The exports that turn speech into text.
#include "../core.h"
#include "protocols/members.h"
#include "protocols/openai/transcriptions.h"

const char *EXPORT(core_start_transcription)(core *c, const char *request, bool translate) {
    speech_job *job = &c->speech;
    if (!job->transcriber && !(job->transcriber = gnl_transcriber_create(c->model, &c->error)))
        return NULL;
    json_t *body = NULL;
    gnl_transcription_desc desc = {.translate = translate};
    text ignored = {0};
    api_error error = {0};
    if (members_parse(&body, request, &error) &&
        transcription_request_read(body, &desc, &job->format, &ignored, &error))
        job->work = gnl_transcription_start(job->transcriber, &desc, &error.cause);
    c->error = error.cause;
    if (job->work)
        ignored_log_names(&c->ignored, text_string(&ignored), &c->log);
    text_free(&ignored);
    json_decref(body);
    return core_status(job->work);
}

const char *EXPORT(core_add_samples)(core *c, const float *samples, size_t count, bool last) {
    if (!gnl_transcription_add(c->speech.work, samples, count, &c->error))
        return NULL;
    if (last)
        gnl_transcription_end(c->speech.work);
    return core_status(true);
}

// Answers with how far it is, the texts of the segments after the first `told`, and in the end the `reply`.
const char *EXPORT(core_poll_transcription)(core *c, size_t told) {
    gnl_transcription *work = c->speech.work;
    if (!gnl_transcription_poll(work, &c->error))
        return NULL;
    const gnl_transcript *transcript = gnl_transcription_result(work);
    json_t *texts = json_array();
    for (size_t i = told; i < transcript->segment_count; i++)
        json_array_append_new(texts, json_string(transcript->segments[i].text));
    json_t *reply = transcript->done ? transcription_reply(transcript, c->speech.format) : json_null();
    return core_answer(c, json_pack("{sf sI sb so so}", "seconds", transcript->seconds, "room",
                                    (json_int_t)gnl_transcription_room(work), "waitsForGpu",
                                    gnl_transcription_is_busy(work), "texts", texts, "reply", reply));
}

void EXPORT(core_end_transcription)(core *c, bool keeps_plans) {
    gnl_transcription_free(c->speech.work);
    if (!keeps_plans)
        gnl_transcriber_free(c->speech.transcriber);
    c->speech = (speech_job){.transcriber = keeps_plans ? c->speech.transcriber : NULL};
}
