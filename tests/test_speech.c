// Sound on its way to a model: files, forms and the spectrogram. tests/oracle compares transcripts with transformers.
#include "base/numbers.h"
#include "check/check.h"
#include "gpu/native/driver_leaks.h"
#include "gunnel.h"
#include "protocols/form.h"
#include "speech/languages.h"
#include "speech/silence.h"
#include "support/fuzz.h"
#include "support/gpu_rig.h"
#include "support/temp_folder.h"

#include <math.h>
#include <sndfile.h>
#include <stdlib.h>

#define TURN 6.283185307179586

enum { SECONDS = 2, SAMPLES = SECONDS * GNL_SPEECH_RATE, MP3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III };

// ---- Recordings ----

typedef struct encoding {
    int format, rate, channels;
    double tolerance;
} encoding;

static const encoding encodings[] = {
    {SF_FORMAT_WAV | SF_FORMAT_PCM_16, 16000, 1, 1e-4},
    {SF_FORMAT_FLAC | SF_FORMAT_PCM_24, 44100, 2, 1e-3},
    {MP3, 44100, 2, 0.03},
    {SF_FORMAT_OGG | SF_FORMAT_VORBIS, 22050, 1, 0.03},
    {SF_FORMAT_OGG | SF_FORMAT_OPUS, 48000, 2, 0.03},
    {MP3, 8000, 1, 0.03},
    {SF_FORMAT_WAV | SF_FORMAT_ULAW, 8000, 1, 0.01},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 11025, 2, 0.01},
    {SF_FORMAT_WAVEX | SF_FORMAT_FLOAT, 96000, 6, 1e-3},
    {SF_FORMAT_RF64 | SF_FORMAT_PCM_32, 48000, 3, 1e-3},
};

enum { WAV_ENCODING, FLAC_ENCODING, MP3_ENCODING, VORBIS_ENCODING, OPUS_ENCODING, MAIN_ENCODINGS };

static double tone(double seconds) {
    return 0.1 * sin(TURN * (300 + 100 * seconds) * seconds);
}

// The channels' mean is the tone, though the first of several is silent. A whistle above 8 kHz must not be heard.
static text encode(encoding how) {
    temp_folder folder = temp_folder_create();
    const char *path = temp_path(&folder, "sound");
    SNDFILE *file = sf_open(path, SFM_WRITE, &(SF_INFO){.samplerate = how.rate, how.channels, how.format});
    assert_non_null(file);
    for (int i = 0; i < SECONDS * how.rate; i++) {
        double seconds = (double)i / how.rate, frame[8] = {0};
        double whistle = how.rate > 22050 ? 0.05 * sin(TURN * 10000 * seconds) : 0;
        frame[how.channels - 1] = (tone(seconds) + whistle) * how.channels;
        sf_writef_double(file, frame, 1);
    }
    sf_close(file);
    text bytes = read_whole_file(path);
    temp_folder_remove(&folder);
    return bytes;
}

// In reads of many sizes, and up to `room`.
static bool decode(span bytes, float *samples, size_t room, size_t *total, gnl_error *error) {
    gnl_recording *recording = gnl_recording_open_bytes(bytes.data, bytes.length, error);
    bool fine = recording != NULL;
    uint64_t seed = 1;
    *total = 0;
    for (size_t count = 1; fine && count && *total < room; *total += fine ? count : 0) {
        size_t wanted = 1 + random_below(&seed, 9000);
        fine = gnl_recording_read(recording, samples + *total, MIN(wanted, room - *total), &count, error);
    }
    gnl_recording_close(recording);
    return fine;
}

static span span_of_text(text bytes) {
    return (span){bytes.data, bytes.length};
}

static float decoded[3 * SAMPLES];

static size_t assert_decodes(span bytes) {
    size_t count = 0;
    gnl_error error;
    assert_ok(decode(bytes, decoded, COUNT_OF(decoded), &count, &error), error);
    return count;
}

static void assert_is_tone(span bytes, double tolerance) {
    enum { EDGE = 1600 };
    assert_uint_in_range(assert_decodes(bytes), SAMPLES - 2, SAMPLES + 2);
    for (size_t i = EDGE; i < SAMPLES - EDGE; i++)
        assert_float_equal(decoded[i], tone((double)i / GNL_SPEECH_RATE), tolerance);
}

static void assert_not_decoded(span bytes, gnl_status status, const char *part) {
    size_t count = 0;
    gnl_error error;
    assert_refused(decode(bytes, decoded, COUNT_OF(decoded), &count, &error), error, status, part);
}

static void every_encoding_gives_the_same_sound(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        text bytes = encode(encodings[i]);
        assert_is_tone(span_of_text(bytes), encodings[i].tolerance);
        text_free(&bytes);
    }
}

static void append_count(text *out, size_t count) {
    text_append(out, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

// The oldest kind, which has only a footer. Its cover holds what looks like frames of MP3.
static void append_ape_tag(text *out, span cover) {
    text_append(out, cover.data, cover.length);
    text_add(out, "APETAGEX");
    append_count(out, 1000);
    append_count(out, cover.length + 32);
    text_append(out, (const char[16]){1}, 16);
}

// The first frame states the length. The bit rate of the next is no guide to it.
static span without_first_frame(text mp3) {
    size_t second = 4;
    while (memcmp(mp3.data + second, mp3.data, 2) != 0)
        second++;
    return (span){mp3.data + second, mp3.length - second};
}

static void mp3_within_wav_is_read_to_its_end(void **state) {
    (void)state;
    static const char head[] = "RIFF\xff\xff\xff\xffWAVEJUNK\1\0\0\0\0\0"
                               "fmt \x1e\0\0\0\x55\0\2\0\x44\xac\0\0\x80\x3e\0\0\1\0\0\0"
                               "\x0c\0\1\0\2\0\0\0\xa1\1\1\0\x71\5data";
    text mp3 = encode(encodings[MP3_ENCODING]), wav = {0};
    span frames = without_first_frame(mp3);
    text_append(&wav, head, sizeof head - 1);
    append_count(&wav, frames.length);
    text_append(&wav, frames.data, frames.length);
    text_append(&wav, frames.data, frames.length); // past its chunk
    assert_uint_in_range(assert_decodes(span_of_text(wav)), SAMPLES, SAMPLES + 2000);
    text_free(&wav);
    text_free(&mp3);
}

static void tags_and_unstated_lengths_change_nothing(void **state) {
    (void)state;
    text cover = encode((encoding){MP3, .rate = 8000, .channels = 1});
    for (size_t i = 0; i < MAIN_ENCODINGS; i++) {
        text bytes = encode(encodings[i]), tagged = {0};
        text_append(&tagged, (const char[10 + 200]){'I', 'D', '3', 3, 0, 0, 0, 0, 1, 72}, 10 + 200);
        text_append(&tagged, bytes.data, bytes.length);
        if (i == FLAC_ENCODING || i == MP3_ENCODING)
            append_ape_tag(&tagged, span_of_text(cover));
        text_append(&tagged, (const char[128]){"TAGA title"}, 128);
        assert_is_tone(span_of_text(tagged), encodings[i].tolerance);
        text_free(&tagged);
        text_free(&bytes);
    }
    text_free(&cover);

    text piped = encode(encodings[WAV_ENCODING]);
    memset(piped.data + 4, 0xff, 4);
    memset(piped.data + 40, 0xff, 4);
    assert_is_tone(span_of_text(piped), 1e-4);
    text_free(&piped);

    text mp3 = encode(encodings[MP3_ENCODING]), joined = {0};
    assert_uint_in_range(assert_decodes(without_first_frame(mp3)), SAMPLES, SAMPLES + 2000);
    text_append(&joined, mp3.data, mp3.length);
    text_append(&joined, mp3.data, mp3.length);
    assert_uint_in_range(assert_decodes(span_of_text(joined)), 2 * SAMPLES, 2 * SAMPLES + 4000);
    text_free(&joined);
    text_free(&mp3);
}

// libsndfile 1.2.2 loses 6 KB when it refuses the headers of Vorbis. Opus takes the same way through gunnel.
static void overlook_leaks(size_t encoding_number, bool begins) {
    if (encoding_number == VORBIS_ENCODING)
        (begins ? driver_leaks_begin : driver_leaks_end)();
}

static void damage_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < MAIN_ENCODINGS; i++) {
        text bytes = encode(encodings[i]);
        gnl_error error;
        overlook_leaks(i, true);
        assert_refused(gnl_recording_open_bytes(bytes.data, bytes.length * 9 / 10, &error), error, GNL_ERROR_FORMAT,
                       "damaged");
        assert_not_decoded((span){bytes.data, 20}, GNL_ERROR_FORMAT, "ffmpeg");
        memset(bytes.data + bytes.length * 2 / 3, 0, bytes.length / 10);
        if (i != WAV_ENCODING)
            assert_not_decoded(span_of_text(bytes), GNL_ERROR_FORMAT, "damaged");
        overlook_leaks(i, false);
        text_free(&bytes);
    }
    text large = encode((encoding){SF_FORMAT_RF64 | SF_FORMAT_PCM_16, .rate = 8000, .channels = 1});
    assert_not_decoded((span){large.data, large.length / 2}, GNL_ERROR_FORMAT, "cut short");
    text_free(&large);
    // libsndfile tells AU by its first bytes, and has the length of its sound at this place.
    text other = encode((encoding){SF_FORMAT_AU | SF_FORMAT_PCM_16, .rate = 8000, .channels = 1});
    memcpy(other.data + 8, (const char[]){'W', 'A', 'V', 'E'}, 4);
    assert_not_decoded(span_of_text(other), GNL_ERROR_UNSUPPORTED, "not WAV");
    text_free(&other);
    assert_not_decoded((span){0}, GNL_ERROR_FORMAT, "empty");
    assert_not_decoded(span_of("\x1a\x45\xdf\xa3 and so on"), GNL_ERROR_UNSUPPORTED, "WebM");
    assert_not_decoded(span_of("\xff\xfe text in UTF-16"), GNL_ERROR_UNSUPPORTED, "convert it with: ffmpeg");
}

static void what_is_past_a_limit_is_refused(void **state) {
    (void)state;
    text flac = encode(encodings[FLAC_ENCODING]);
    flac.data[21] |= 15; // the top bits of its count of samples
    assert_not_decoded(span_of_text(flac), GNL_ERROR_FORMAT, "cut short");
    text slow = encode((encoding){SF_FORMAT_WAV | SF_FORMAT_PCM_16, .rate = 1, .channels = 1});
    assert_not_decoded(span_of_text(slow), GNL_ERROR_LIMIT, "samples a second");
    text ogg = encode(encodings[VORBIS_ENCODING]), other = encode(encodings[OPUS_ENCODING]);
    text_append(&ogg, other.data, other.length);
    assert_not_decoded(span_of_text(ogg), GNL_ERROR_UNSUPPORTED, "several streams");

    // Only its headers are read, so it need not be touched.
    text head = encode((encoding){SF_FORMAT_WAV | SF_FORMAT_PCM_U8, .rate = 1000, .channels = 1});
    size_t length = (GNL_SPEECH_MAX_HOURS + 1) * 3600ULL * 1000;
    char *days = calloc(length, 1);
    assert_non_null(days);
    memset((char *)memcpy(days, head.data, 44) + 40, 0xff, 4);
    assert_not_decoded((span){days, length}, GNL_ERROR_LIMIT, "48 hours");
    free(days);
    for (text *bytes = (text[]){flac, slow, ogg, other, head, {0}}; bytes->data; bytes++)
        text_free(bytes);
}

static void mutated_files_are_read_or_refused(void **state) {
    (void)state;
    static const char *const words[] = {"ID3", "OggS", "data", "fLaC", "\xff\xfb", NULL};
    uint64_t seed = 1;
    for (size_t i = 0; i < MAIN_ENCODINGS; i++) {
        text original = encode(encodings[i]);
        original.length = i == WAV_ENCODING ? 200 : original.length;
        overlook_leaks(i, true);
        for (size_t round = fuzz_rounds(40); round; round--) {
            text bytes = fuzz_mutate(&seed, span_of_text(original), words);
            gnl_error error = {0};
            size_t count = 0;
            assert_true(decode(span_of_text(bytes), decoded, 4000, &count, &error) || strchr(error.message, ';'));
            text_free(&bytes);
        }
        overlook_leaks(i, false);
        text_free(&original);
    }
}

// ---- Forms ----

static const char form[] =
    "--edge\r\nContent-Type: text/plain\r\ncontent-disposition: form-data; name=model\r\n\r\nbase\r\n"
    "--edge\r\nContent-Disposition: form-data; filename=\"a; name=b\"; name=\"file\"\r\n\r\n"
    "\0\r\n--edg\n\r\r\n"
    "--edge\r\nContent-Disposition: form-data; name=\"prompt\"\r\n\r\n\r\n--edge--";

static void forms_give_their_fields(void **state) {
    (void)state;
    span body = {form, sizeof form - 1};
    assert_true(span_is(form_find(body, "model"), "base"));
    assert_true(span_equal(form_find(body, "file"), (span){"\0\r\n--edg\n\r", 10}));
    assert_true(form_find(body, "prompt").data && !form_find(body, "prompt").length);
    assert_null(form_find(body, "b").data);
    for (size_t length = 0; length <= body.length; length++) {
        form_reader reader = form_begin((span){form, length});
        for (form_field field; form_next(&reader, &field);)
            continue;
        assert_int_equal(reader.complete, length == body.length);
    }
}

static void mutated_forms_stay_within_their_bytes(void **state) {
    (void)state;
    static const char *const words[] = {"--edge", "\r\n", "\"", "; name=", NULL};
    uint64_t seed = 1;
    for (size_t round = fuzz_rounds(3000); round; round--) {
        text body = fuzz_mutate(&seed, (span){form, sizeof form - 1}, words);
        form_reader reader = form_begin(span_of_text(body));
        for (form_field field; form_next(&reader, &field);) {
            assert_true(field.value.data > body.data && field.value.length <= body.length);
            assert_true(field.value.data + field.value.length < body.data + body.length);
            assert_true(!field.name.length || field.name.data + field.name.length < field.value.data);
        }
        text_free(&body);
    }
}

// ---- The spectrogram ----

enum { BINS = 80 };

// However the sound arrives, and whatever its length, a small ring gives the frames that one call does.
static void frames_do_not_depend_on_the_parts(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < SAMPLES; i++)
        decoded[i] = random_signed(&seed);
    for (size_t length = 9990; length < 12800; length += 67) {
        spectrogram *whole = spectrogram_create(BINS, 100, NULL), *parts = spectrogram_create(BINS, 1, NULL);
        spectrogram_add(whole, decoded, length);
        spectrogram_end(whole);
        assert_int_equal(spectrogram_frames(whole), length / SPECTROGRAM_HOP);
        uint32_t seen = 0;
        for (size_t added = 0, count = 1; count; added += count) {
            size_t wanted = 1 + random_below(&seed, 6000);
            count = MIN(MIN(wanted, spectrogram_room(parts, seen)), length - added);
            spectrogram_add(parts, decoded + added, count);
            if (!count)
                spectrogram_end(parts);
            for (; seen < spectrogram_frames(parts); seen++)
                assert_memory_equal(spectrogram_frame(parts, seen), spectrogram_frame(whole, seen),
                                    (BINS + 1) * sizeof(float));
        }
        assert_int_equal(seen, length / SPECTROGRAM_HOP);
        spectrogram_free(whole);
        spectrogram_free(parts);
    }
}

// Thirty seconds of noise, which `memory` turns from white to brown, and in it a syllable of a fifth of a second.
static bool is_silent(float noise, float memory, float syllable) {
    spectrogram *sound = spectrogram_create(BINS, 3000, NULL);
    uint64_t seed = 1;
    float level = 0;
    for (size_t i = 0; i < 30 * GNL_SPEECH_RATE; i++) {
        level = level * memory + noise * random_signed(&seed);
        float sample = level + (i / 3200 == 70 ? syllable * ((float)(i % 100) / 50 - 1) : 0);
        spectrogram_add(sound, &sample, 1);
    }
    spectrogram_end(sound);
    background latest = {0};
    bool silent = silence_fills(sound, BINS, 0, 3000, &latest);
    assert_int_equal(silence_fills(sound, BINS, 1400, 20, &latest), silent);
    spectrogram_free(sound);
    return silent;
}

static void one_syllable_is_no_silence(void **state) {
    (void)state;
    assert_true(is_silent(0.1F, 0, 0));
    assert_true(is_silent(0.01F, 0.99F, 0));
    assert_false(is_silent(0.1F, 0, 0.1F));
    assert_false(is_silent(0, 0, 0.001F));
}

static void languages_go_by_many_names(void **state) {
    (void)state;
    static const char *const names[] = {"pt", "PT", "pt-BR", "pt_PT", "Portuguese", "<|pt|>"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(language_find(span_of(names[i]))->code, "pt");
    assert_string_equal(language_find(span_of("Mandarin"))->name, "chinese");
    assert_null(language_find(span_of("")));
    assert_null(language_find(span_of("<|a language with a name that is much too long|>")));
}

static void the_pick_keeps_to_the_rules(void **state) {
    (void)state;
    gnl_error error;
    check_suite suite = {.device = gnl_device_open(NULL, &error), .report = print_check_failure};
    assert_ok(suite.device, error);
    suite.caps = *gpu_capabilities(suite.device);
    check_speech(&suite);
    gnl_device_close(suite.device);
    assert_int_equal(suite.failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_gives_the_same_sound),
        cmocka_unit_test(tags_and_unstated_lengths_change_nothing),
        cmocka_unit_test(mp3_within_wav_is_read_to_its_end),
        cmocka_unit_test(damage_is_refused),
        cmocka_unit_test(what_is_past_a_limit_is_refused),
        cmocka_unit_test(mutated_files_are_read_or_refused),
        cmocka_unit_test(forms_give_their_fields),
        cmocka_unit_test(mutated_forms_stay_within_their_bytes),
        cmocka_unit_test(frames_do_not_depend_on_the_parts),
        cmocka_unit_test(one_syllable_is_no_silence),
        cmocka_unit_test(languages_go_by_many_names),
        cmocka_unit_test(the_pick_keeps_to_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
