#include "protocols/openai/transcriptions.h"

#include "base/numbers.h"
#include "protocols/ignored.h"
#include "protocols/members.h"
#include "speech/transcript.h"

#include <math.h>

static bool member_string(const json_t *body, const char *name, const char **string, api_error *error) {
    *string = json_string_value(member(body, name));
    return *string || !member(body, name) || REFUSE(error, name, GNL_ERROR_ARGUMENT, "\"%s\" must be a string", name);
}

static bool read_format(const json_t *body, response_format *format, api_error *error) {
    static const char *const names[] = {[RESPONSE_JSON] = "json",
                                        [RESPONSE_TEXT] = "text",
                                        [RESPONSE_VERBOSE_JSON] = "verbose_json",
                                        [RESPONSE_SRT] = "srt",
                                        [RESPONSE_VTT] = "vtt"};
    for (*format = RESPONSE_JSON; *format <= RESPONSE_VTT; ++*format)
        if (!member(body, "response_format") || member_is(body, "response_format", names[*format]))
            return true;
    return REFUSE(error, "response_format", GNL_ERROR_ARGUMENT,
                  "\"response_format\" must be \"json\", \"text\", \"verbose_json\", \"srt\" or \"vtt\"");
}

static bool check_granularities(const json_t *body, api_error *error) {
    const json_t *asked = member(body, "timestamp_granularities");
    bool segments = !asked || json_is_array(asked) || member_is(body, "timestamp_granularities", "segment");
    for (size_t i = 0; i < json_array_size(asked); i++)
        segments &= span_is(string_span(json_array_get(asked, i)), "segment");
    return segments || REFUSE(error, "timestamp_granularities", GNL_ERROR_UNSUPPORTED,
                              "timestamps are given for segments, and not for words; ask only for \"segment\"");
}

bool transcription_request_read(json_t *body, gnl_transcription_desc *desc, response_format *format, text *ignored,
                                api_error *error) {
    ignored_collect(ignored, body,
                    " model language prompt response_format temperature timestamp_granularities stream ");
    if (!read_format(body, format, error))
        return false;
    desc->no_timestamps = *format == RESPONSE_JSON || *format == RESPONSE_TEXT;
    return member_string(body, "language", &desc->language, error) &&
           member_string(body, "prompt", &desc->prompt, error) &&
           member_number(body, "temperature", 0, 1, &desc->temperature, error) && check_granularities(body, error);
}

static json_t *subtitles(const gnl_transcript *transcript, gnl_transcript_format format) {
    char *written = gnl_transcript_write(transcript, format, 0, NULL);
    json_t *string = json_string(written);
    gnl_free(written);
    return string;
}

json_t *transcription_reply(const gnl_transcript *transcript, response_format format) {
    if (format == RESPONSE_VERBOSE_JSON)
        return transcript_json(transcript, 0);
    if (format == RESPONSE_SRT || format == RESPONSE_VTT)
        return subtitles(transcript, format == RESPONSE_SRT ? GNL_TRANSCRIPT_SRT : GNL_TRANSCRIPT_VTT);
    text words = {0};
    transcript_append_text(&words, transcript, 0);
    text_add(&words, format == RESPONSE_TEXT ? "\n" : "");
    json_t *string = words.failed ? NULL : json_string(words.data);
    text_free(&words);
    if (format == RESPONSE_TEXT)
        return string;
    return json_pack("{so s{ss sI}}", "text", string, "usage", "type", "duration", "seconds",
                     (json_int_t)ceil(transcript->seconds));
}
