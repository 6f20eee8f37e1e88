#include "speech/transcription.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "formats/file_names.h"
#include "speech/languages.h"
#include "speech/recording.h"
#include "tokenizer/tokenizer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    // Whisper's input is cut off 80 dB below the recording's peak. So that memory stays flat, that is the peak up to
    // this many windows ahead.
    WINDOWS_AHEAD = 10,
    READ_SAMPLES = GNL_SPEECH_RATE / 2, // in a poll, which the GPU's queue must outlast
    CONTROL_TOKENS = 4,                 // after the user's text, at most
    MOST_PROMPT_BYTES = 16384,
};

// ---- Starting ----

static const language *language_of(const gnl_transcription *t, uint32_t token) {
    return language_find(tokenizer_spelling(t->transcriber->model->tokenizer, (int32_t)token));
}

static bool choose_language(gnl_transcription *t, const char *asked, gnl_error *error) {
    const gnl_transcriber *shared = t->transcriber;
    bool detects = asked && name_matches(asked, "auto");
    asked = asked && *asked ? asked : shared->weights->language;
    const language *found = asked && !detects ? language_find(span_of(asked)) : NULL;
    if (asked && !detects && !found)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "Whisper knows no language \"%.32s\"; give a code such as en or de, or none to detect it", asked);
    if (!shared->weights->multilingual) {
        t->transcript.language = "en";
        return (!t->desc.translate && (!found || strcmp(found->code, "en") == 0)) ||
               FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "this model knows only English; for other languages and translation, use one without .en in its "
                    "name");
    }
    for (uint32_t token = shared->tokens.start + 1; found && token < shared->tokens.translate; token++)
        t->language = language_of(t, token) == found ? token : t->language;
    t->transcript.language = found ? found->code : "";
    return !found || t->language ||
           FAIL(error, GNL_ERROR_UNSUPPORTED, "this model does not know %s; use whisper-large-v3", found->name);
}

// A prompt stands for what was said before, so a long one keeps its end, and half the context stays free.
static bool read_prompt(gnl_transcription *t, const char *prompt, gnl_error *error) {
    const gnl_model *model = t->transcriber->model;
    span words = span_of(prompt ? prompt + strspn(prompt, " \t\r\n") : "");
    while (words.length && strchr(" \t\r\n", words.data[words.length - 1]))
        words.length--;
    if (words.length > MOST_PROMPT_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "the prompt is longer than %d bytes; give only its last %u tokens",
                    MOST_PROMPT_BYTES, model->info.context / 2 - 1);
    text spaced = {0};
    text_printf(&spaced, " %.*s", (int)words.length, words.data);
    gnl_tokens tokens = {0};
    t->prompt = calloc(model->info.context / 2 + CONTROL_TOKENS, sizeof *t->prompt);
    bool read = ((t->prompt && !spaced.failed) || FAIL_MEMORY(error)) &&
                (!words.length ||
                 gnl_tokenize(model->tokenizer, spaced.data, spaced.length, GNL_TOKENIZE_NO_BOS, &tokens, error));
    if (read && tokens.count)
        t->prompt[t->text_tokens++] = t->transcriber->tokens.previous;
    for (size_t i = tokens.count - MIN(tokens.count, model->info.context / 2 - 1); read && i < tokens.count; i++)
        if ((uint32_t)tokens.ids[i] < t->transcriber->tokens.end)
            t->prompt[t->text_tokens++] = (uint32_t)tokens.ids[i];
    free(tokens.ids);
    text_free(&spaced);
    return read;
}

static bool prepare(gnl_transcription *t, const gnl_transcription_desc *desc, gnl_error *error) {
    const gnl_transcriber *shared = t->transcriber;
    t->desc = *desc;
    t->desc.language = t->desc.prompt = NULL;
    t->transcript.translated = desc->translate;
    t->peak = -INFINITY;
    if (isnan(desc->temperature) || desc->temperature < 0 || desc->temperature > 1)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the temperature is %g; give a value from 0 to 1", desc->temperature);
    if (!choose_language(t, desc->language, error) || !read_prompt(t, desc->prompt, error))
        return false;
    // One more window is read while the GPU works.
    t->sound = spectrogram_create(shared->weights->mel_bins, (WINDOWS_AHEAD + 1) * shared->window, error);
    t->samples = malloc(READ_SAMPLES * sizeof *t->samples);
    return t->sound && (t->samples || FAIL_MEMORY(error));
}

gnl_transcription *gnl_transcription_start(gnl_transcriber *transcriber, const gnl_transcription_desc *desc,
                                           gnl_error *error) {
    if (!transcriber) {
        error_set(error, GNL_ERROR_ARGUMENT,
                  "a transcription needs a transcriber; check the result of gnl_transcriber_create");
        return NULL;
    }
    gnl_transcription *t = calloc(1, sizeof *t);
    if (t)
        t->transcriber = transcriber;
    if (t ? prepare(t, desc ? desc : &(gnl_transcription_desc){0}, error) : FAIL_MEMORY(error))
        return t;
    gnl_transcription_free(t);
    return NULL;
}

void transcription_end_turn(gnl_transcription *t) {
    if (t->phase != PHASE_LISTENING)
        transcriber_release(t->transcriber);
    t->phase = PHASE_LISTENING;
}

void gnl_transcription_free(gnl_transcription *transcription) {
    if (!transcription)
        return;
    transcription_end_turn(transcription);
    spectrogram_free(transcription->sound);
    segments_free(&transcription->segments);
    free(transcription->samples);
    free(transcription->prompt);
    free(transcription);
}

// ---- Sound ----

bool recording_refuse_length(gnl_error *error) {
    return FAIL(error, GNL_ERROR_LIMIT, "the recording is longer than the limit of %d hours; cut it into parts",
                GNL_SPEECH_MAX_HOURS);
}

size_t gnl_transcription_room(const gnl_transcription *transcription) {
    return transcription->ended ? 0 : spectrogram_room(transcription->sound, transcription->window.first);
}

bool gnl_transcription_add(gnl_transcription *transcription, const float *samples, size_t count, gnl_error *error) {
    if (!transcription || (count && !samples))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_transcription_add was given NULL; pass a transcription and samples");
    size_t room = gnl_transcription_room(transcription);
    if (count > room)
        return FAIL(error, GNL_ERROR_ARGUMENT, "there is room for only %zu sample%s; poll, and add the rest later",
                    room, plural(room));
    if (transcription->sample_count + count > GNL_SPEECH_MAX_HOURS * 3600ULL * GNL_SPEECH_RATE)
        return recording_refuse_length(error);
    for (size_t i = 0; i < count; i++)
        if (isnan(samples[i]) || fabsf(samples[i]) > 1e10F)
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the sound is damaged: at %.2f s it has a sample of %g; give samples from -1 to 1",
                        (double)(transcription->sample_count + i) / GNL_SPEECH_RATE, samples[i]);
    spectrogram_add(transcription->sound, samples, count);
    transcription->sample_count += count;
    return true;
}

static bool fits_one_window(const gnl_transcription *t) {
    return t->ended && t->sample_count <= (uint64_t)t->transcriber->window * SPECTROGRAM_HOP;
}

// As in transformers, silence fills the window of a short recording, and zeros the last window of a long one.
void gnl_transcription_end(gnl_transcription *transcription) {
    if (transcription->ended)
        return;
    transcription->ended = true;
    size_t window = (size_t)transcription->transcriber->window * SPECTROGRAM_HOP;
    if (fits_one_window(transcription))
        spectrogram_add(transcription->sound, NULL, window - (size_t)transcription->sample_count);
    spectrogram_end(transcription->sound);
}

static bool read_recording(gnl_transcription *t, gnl_error *error) {
    gnl_recording *recording = t->desc.recording;
    size_t room = MIN(gnl_transcription_room(t), READ_SAMPLES), count = 0;
    if (!recording || !room)
        return true;
    t->progress++;
    t->sound_failed = !recording->read(recording, t->samples, room, &count, error) ||
                      !gnl_transcription_add(t, t->samples, count, error);
    if (!count)
        gnl_transcription_end(t);
    return !t->sound_failed;
}

// ---- Windows ----

static uint32_t horizon(const gnl_transcription *t) {
    return t->window.first + WINDOWS_AHEAD * t->transcriber->window;
}

static bool has_heard_enough(const gnl_transcription *t) {
    return t->ended || spectrogram_frames(t->sound) >= horizon(t);
}

bool transcription_is_starved(const gnl_transcription *t) {
    return !t->desc.recording && !has_heard_enough(t);
}

static void find_peak(gnl_transcription *t) {
    uint32_t bins = t->transcriber->weights->mel_bins, end = MIN(horizon(t), spectrogram_frames(t->sound));
    for (; t->peak_frames < end; t->peak_frames++)
        t->peak = MAX(t->peak, spectrogram_frame(t->sound, t->peak_frames)[bins]);
}

static void fill_frames(const gnl_transcription *t) {
    const gnl_transcriber *shared = t->transcriber;
    size_t bins = shared->weights->mel_bins;
    uint32_t known = MIN(shared->window, spectrogram_frames(t->sound) - t->window.first);
    float lowest = t->peak - 8, *to = shared->frames;
    for (uint32_t i = 0; i < known; i++) {
        const float *frame = spectrogram_frame(t->sound, t->window.first + i);
        for (size_t bin = 0; bin < bins; bin++)
            *to++ = (MAX(frame[bin], lowest) + 4) / 4;
    }
    memset(to, 0, (shared->window - known) * bins * sizeof *to);
}

// The language is the likeliest token to follow the start alone.
static bool begin_detecting(gnl_transcription *t, gnl_error *error) {
    t->phase = PHASE_DETECTING;
    const pass_desc pass = {.prompt = &t->transcriber->tokens.start, .prompt_length = 1, .steps = 1};
    return transcriber_begin_pass(t->transcriber, &pass, error);
}

static bool begin_decoding(gnl_transcription *t, gnl_error *error) {
    gnl_transcriber *shared = t->transcriber;
    pass_desc pass = {.prompt = t->prompt,
                      .prompt_length = t->text_tokens,
                      .start = t->text_tokens,
                      .steps = shared->model->info.context - 1,
                      .timestamps = !t->desc.no_timestamps || !fits_one_window(t),
                      .temperature = t->desc.temperature + 0.2F * (float)t->attempts,
                      .seed = t->window.first + t->attempts};
    t->prompt[pass.prompt_length++] = shared->tokens.start;
    if (shared->weights->multilingual) {
        t->prompt[pass.prompt_length++] = t->window_language;
        t->prompt[pass.prompt_length++] = t->desc.translate ? shared->tokens.translate : shared->tokens.transcribe;
    }
    if (!pass.timestamps)
        t->prompt[pass.prompt_length++] = shared->tokens.no_timestamps;
    t->phase = PHASE_DECODING;
    t->attempts++;
    return transcriber_begin_pass(shared, &pass, error);
}

static void move_on(gnl_transcription *t, uint32_t frames) {
    transcription_end_turn(t);
    t->progress++;
    t->window.first += frames;
    t->transcript.done = t->ended && t->window.first >= t->sample_count / SPECTROGRAM_HOP;
    t->transcript.seconds = t->transcript.done ? t->window.seconds : (double)t->window.first / SPECTROGRAM_RATE;
}

static bool begin_window(gnl_transcription *t, gnl_error *error) {
    gnl_transcriber *shared = t->transcriber;
    if (!has_heard_enough(t) || shared->user)
        return true;
    find_peak(t);
    t->window.count = (uint32_t)MIN(shared->window, t->sample_count / SPECTROGRAM_HOP - t->window.first);
    t->window.seconds = (double)t->sample_count / GNL_SPEECH_RATE;
    if (silence_fills(t->sound, shared->weights->mel_bins, t->window.first, t->window.count, &t->surroundings)) {
        move_on(t, t->window.count);
        return true;
    }
    fill_frames(t);
    shared->user = t;
    t->phase = PHASE_DECODING;
    t->window_language = t->language;
    t->attempts = 0;
    bool detects = shared->weights->multilingual && !t->language;
    return transcriber_encode(shared, error) && (detects ? begin_detecting : begin_decoding)(t, error);
}

// The first rule is OpenAI's. What is made up for a knock or a gust slips through it, but is only a few words.
static bool is_speechless(const pass_result *pass) {
    enum { FEW_TOKENS = 10 };
    return (pass->no_speech_probability > 0.6 && pass->average_logprob < -1) ||
           (pass->no_speech_probability > 0.4 && pass->average_logprob < -0.7 && pass->count <= FEW_TOKENS);
}

static bool finish_window(gnl_transcription *t, gnl_error *error) {
    const pass_result *pass = &t->transcriber->result;
    uint32_t frames = t->window.count;
    bool speechless = is_speechless(pass);
    // Chance breaks a loop that the likeliest tokens would keep up.
    if (!speechless && segments_loop(t->transcriber) && t->transcriber->pass.temperature < 0.85F)
        return begin_decoding(t, error);
    if (!speechless && !segments_add(&t->segments, t->transcriber, t->window, &frames, error))
        return false;
    t->transcript.segments = t->segments.items;
    t->transcript.segment_count = t->segments.count;
    // What was taken for the language of mere noise does not count.
    if (t->segments.count && t->window_language != t->language) {
        const language *found = language_of(t, t->language = t->window_language);
        t->transcript.language = found ? found->code : "";
    }
    move_on(t, frames);
    return true;
}

static bool advance(gnl_transcription *t, gnl_error *error) {
    gnl_transcriber *shared = t->transcriber;
    if (!gpu_poll(shared->model->device, error) || (t->phase == PHASE_LISTENING && !begin_window(t, error)))
        return false;
    while (t->phase != PHASE_LISTENING) {
        uint64_t collected = shared->collected;
        bool done = false;
        if (!transcriber_advance(shared, &done, error))
            return false;
        t->progress += shared->collected - collected;
        if (!done)
            break;
        t->window_language = t->phase == PHASE_DETECTING ? shared->result.language : t->window_language;
        if (!(t->phase == PHASE_DETECTING ? begin_decoding : finish_window)(t, error))
            return false;
    }
    return true;
}

bool gnl_transcription_poll(gnl_transcription *transcription, gnl_error *error) {
    if (!transcription)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_transcription_poll was given NULL; check the result of gnl_transcription_start");
    if (!model_check_loaded(transcription->transcriber->model, error))
        return false;
    gnl_error *failure = &transcription->failure;
    if (failure->status == GNL_OK &&
        (transcription->transcript.done || (advance(transcription, failure) && read_recording(transcription, failure))))
        return true;
    transcription_end_turn(transcription);
    return FAIL(error, failure->status, "%s", failure->message);
}

bool gnl_transcription_is_busy(const gnl_transcription *transcription) {
    return transcription->phase != PHASE_LISTENING;
}

const gnl_transcript *gnl_transcription_result(const gnl_transcription *transcription) {
    return &transcription->transcript;
}
