#include "speech/transcript.h"

#include "base/json_text.h"
#include "speech/languages.h"
#include "speech/spectrogram.h"

#include <math.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"

static void trim_end(text *out, size_t start) {
    while (out->length > start && strchr(BLANKS, out->data[out->length - 1]))
        text_truncate(out, out->length - 1);
}

void transcript_append_text(text *out, const gnl_transcript *transcript, size_t first) {
    size_t start = out->length;
    for (size_t i = first; i < transcript->segment_count; i++) {
        const char *words = transcript->segments[i].text;
        text_add(out, words + (i == first ? strspn(words, BLANKS) : 0));
    }
    trim_end(out, start);
}

static json_t *segment_json(const gnl_segment *segment, size_t number) {
    json_t *tokens = json_array();
    for (size_t i = 0; i < segment->token_count; i++) {
        if (json_array_append_new(tokens, json_integer(segment->tokens[i]))) {
            json_decref(tokens);
            return NULL;
        }
    }
    return json_pack("{sI sI sf sf ss so sf sf sf}", "id", (json_int_t)number, "seek",
                     (json_int_t)llround(segment->window_start * SPECTROGRAM_RATE), "start", segment->start, "end",
                     segment->end, "text", segment->text, "tokens", tokens, "temperature",
                     round(segment->temperature * 1e4) / 1e4, "avg_logprob", segment->average_logprob, "no_speech_prob",
                     segment->no_speech_probability);
}

json_t *transcript_json(const gnl_transcript *transcript, size_t first) {
    json_t *segments = json_array();
    text words = {0};
    transcript_append_text(&words, transcript, first);
    for (size_t i = first; !words.failed && i < transcript->segment_count; i++)
        words.failed = json_array_append_new(segments, segment_json(&transcript->segments[i], i)) != 0;
    const language *spoken = language_find(span_of(transcript->language ? transcript->language : ""));
    json_t *whole = json_pack("{ss ss sf ss so}", "task", transcript->translated ? "translate" : "transcribe",
                              "language", spoken ? spoken->name : "", "duration", transcript->seconds, "text",
                              words.failed ? NULL : text_string(&words), "segments", segments);
    text_free(&words);
    return whole;
}

static void append_time(text *out, double seconds, gnl_transcript_format format) {
    unsigned milliseconds = (unsigned)llround(seconds * 1000);
    text_printf(out, "%02u:%02u:%02u%c%03u", milliseconds / 3600000, milliseconds / 60000 % 60,
                milliseconds / 1000 % 60, format == GNL_TRANSCRIPT_SRT ? ',' : '.', milliseconds % 1000);
}

// Words stay words: a line break could end a cue, an arrow begin one, and VTT has tags.
static void append_line(text *out, const char *words, gnl_transcript_format format) {
    size_t start = out->length;
    for (words += strspn(words, BLANKS); *words; words++) {
        if (format == GNL_TRANSCRIPT_VTT && *words == '&')
            text_add(out, "&amp;");
        else if (format == GNL_TRANSCRIPT_VTT && (*words == '<' || *words == '>'))
            text_add(out, *words == '<' ? "&lt;" : "&gt;");
        else if (format != GNL_TRANSCRIPT_SRT || strncmp(words, "-->", 3) != 0)
            text_append(out, strchr("\r\n", *words) ? " " : words, 1);
        else if (out->length > start && out->data[out->length - 1] == '-')
            text_add(out, " ");
    }
    trim_end(out, start);
    text_add(out, "\n");
}

static void append_segment(text *out, const gnl_segment *segment, size_t number, gnl_transcript_format format) {
    if (format == GNL_TRANSCRIPT_SRT)
        text_printf(out, "%zu\n", number + 1);
    if (format != GNL_TRANSCRIPT_TEXT) {
        append_time(out, segment->start, format);
        text_add(out, " --> ");
        append_time(out, segment->end, format);
        text_add(out, "\n");
    }
    append_line(out, segment->text, format);
    text_add(out, format == GNL_TRANSCRIPT_TEXT ? "" : "\n");
}

char *gnl_transcript_write(const gnl_transcript *transcript, gnl_transcript_format format, size_t first,
                           gnl_error *error) {
    if (!transcript || (unsigned)format > GNL_TRANSCRIPT_VTT) {
        error_set(error, GNL_ERROR_ARGUMENT, "gnl_transcript_write needs a transcript, and one of the formats");
        return NULL;
    }
    text out = {0};
    text_add(&out, format == GNL_TRANSCRIPT_VTT && first == 0 ? "WEBVTT\n\n" : "");
    if (format == GNL_TRANSCRIPT_JSON) {
        json_t *whole = transcript_json(transcript, first);
        json_append_with(&out, whole, JSON_REAL_PRECISION(9));
        text_add(&out, "\n");
        json_decref(whole);
    }
    for (size_t i = first; format != GNL_TRANSCRIPT_JSON && i < transcript->segment_count; i++)
        append_segment(&out, &transcript->segments[i], i, format);
    if (!out.failed)
        return out.data;
    text_free(&out);
    (void)FAIL_MEMORY(error);
    return NULL;
}
