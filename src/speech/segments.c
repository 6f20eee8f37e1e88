#include "speech/segments.h"

#include "base/array.h"
#include "base/numbers.h"
#include "speech/spectrogram.h"

#include <math.h>
#include <stdlib.h>

enum {
    TIMESTAMP_FRAMES = 2,
    LOOP_REPEATS = 3,
    SHORTEST_LOOP = 24, // tokens, in all repeats together
};

static bool is_timestamp(const gnl_transcriber *t, uint32_t index) {
    return t->result.tokens[index] >= t->tokens.first_timestamp;
}

static uint32_t frame_of(const gnl_transcriber *t, uint32_t index) {
    return (t->result.tokens[index] - t->tokens.first_timestamp) * TIMESTAMP_FRAMES;
}

static double seconds_of(sound_window window, uint32_t frame) {
    return fmin((double)(window.first + frame) / SPECTROGRAM_RATE, window.seconds);
}

// Some tokens of the pass, and their frames in the window.
typedef struct cut {
    uint32_t first, end;
    uint32_t start_frame, end_frame;
} cut;

static bool add(segment_list *list, const gnl_transcriber *t, sound_window window, cut part, gnl_error *error) {
    const pass_result *pass = &t->result;
    size_t count = part.end - part.first, words = 0, length = 0;
    int32_t *tokens = arena_alloc(&list->memory, count + 1, sizeof *tokens);
    if (!tokens || !ARRAY_RESERVE(list->items, list->capacity, list->count + 1))
        return FAIL_MEMORY(error);
    for (uint32_t i = part.first; i < part.end; i++)
        if (pass->tokens[i] < t->tokens.end)
            tokens[words++] = (int32_t)pass->tokens[i];
    char *spoken = gnl_detokenize(t->model->tokenizer, tokens, words, &length, error);
    if (!spoken)
        return false;
    bool blank = !spoken[strspn(spoken, " \t\r\n")];
    const char *kept = blank ? "" : arena_string(&list->memory, spoken, length);
    free(spoken);
    memcpy(tokens, pass->tokens + part.first, count * sizeof *tokens);
    list->items[list->count] = (gnl_segment){.start = seconds_of(window, part.start_frame),
                                             .end = seconds_of(window, part.end_frame),
                                             .text = kept,
                                             .tokens = tokens,
                                             .token_count = count,
                                             .window_start = seconds_of(window, 0),
                                             .temperature = t->pass.temperature,
                                             .average_logprob = pass->average_logprob,
                                             .no_speech_probability = pass->no_speech_probability};
    list->count += kept && !blank;
    return kept || FAIL_MEMORY(error);
}

// With no two timestamps in a row, the window is one segment, which ends at the last timestamp if there is one.
static bool add_whole(segment_list *list, const gnl_transcriber *t, sound_window window, gnl_error *error) {
    cut whole = {.end = t->result.count, .end_frame = window.count};
    for (uint32_t i = 1; t->pass.timestamps && i < whole.end; i++)
        whole.end_frame = is_timestamp(t, i) ? frame_of(t, i) : whole.end_frame;
    return add(list, t, window, whole, error);
}

bool segments_add(segment_list *list, const gnl_transcriber *t, sound_window window, uint32_t *frames,
                  gnl_error *error) {
    uint32_t count = t->result.count, first = 0;
    *frames = window.count;
    for (uint32_t i = 1; t->pass.timestamps && i + 1 < count; i++) {
        if (!is_timestamp(t, i) || !is_timestamp(t, i + 1))
            continue;
        if (!add(list, t, window, (cut){first, i + 1, frame_of(t, first), frame_of(t, i)}, error))
            return false;
        first = i + 1;
    }
    if (first == 0)
        return add_whole(list, t, window, error);
    // A lone timestamp at the end says that nothing more is spoken in the window.
    if (count > first + 1 && is_timestamp(t, count - 1))
        return add(list, t, window, (cut){first, count, frame_of(t, first), frame_of(t, count - 1)}, error);
    *frames = MIN(MAX(frame_of(t, first - 1), 1), window.count);
    return true;
}

void segments_free(segment_list *list) {
    free(list->items);
    arena_free(&list->memory);
    *list = (segment_list){0};
}

bool segments_loop(const gnl_transcriber *t) {
    const pass_result *pass = &t->result;
    for (uint32_t period = 1; !pass->ended && period * LOOP_REPEATS <= pass->count; period++) {
        uint32_t first = pass->count - period; // of the tokens that repeat, timestamps aside
        while (first && MIN(pass->tokens[first - 1], t->tokens.first_timestamp) ==
                            MIN(pass->tokens[first - 1 + period], t->tokens.first_timestamp))
            first--;
        if (pass->count - first >= MAX(period * LOOP_REPEATS, SHORTEST_LOOP))
            return true;
    }
    return false;
}
