// Runs Whisper over one window of sound at a time: the encoder once, and then passes of the decoder. A pass needs
// nothing from the host once it has begun, so steps are queued ahead, and those past its end are dropped. Nothing here
// blocks.
#pragma once

#include "gunnel/speech.h"
#include "models/model.h"
#include "models/whisper.h"
#include "plan/replay.h"
#include "speech/pick.h"

enum { TRANSCRIBER_READBACKS = 16 };

typedef struct pass_desc {
    const uint32_t *prompt;
    uint32_t prompt_length;
    uint32_t start; // where the prompt has its token of that name
    uint32_t steps; // the most to run; there is one more token than that
    bool timestamps;
    float temperature;
    uint32_t seed;
} pass_desc;

typedef struct pass_result {
    const uint32_t *tokens; // those after the prompt, without the end of text
    uint32_t count;
    bool ended; // by itself
    double average_logprob;
    // By the logits that follow the start.
    double no_speech_probability;
    uint32_t language;
} pass_result;

struct gnl_transcriber {
    // These never change, so any thread may read them.
    gnl_model *model;
    const whisper *weights;
    speech_tokens tokens;
    uint32_t window; // frames

    const gnl_transcription *user; // whose turn it is; NULL between windows
    float *frames;                 // for the user to fill in: `window` rows of the model's bins
    pass_result result;

    plan *encoder, *decoder;
    nn_cache cache;
    slabs buffers;
    gpu_range inputs, hidden, indices, bans, logits, state, *sound;
    float *padded_frames;
    pick_state *host_state;
    replay queue;

    pass_desc pass;
    uint32_t steps_queued;
    // Batches of steps are numbered, and each reads its result back: the logits after the start, or else the state.
    gpu_readback *logits_readback, *state_readbacks[TRANSCRIBER_READBACKS];
    gpu_readback *batches[TRANSCRIBER_READBACKS]; // the readbacks of those under way
    uint64_t submitted, collected;
    uint64_t first_of_pass, after_logits;
};

// About the GPU memory that one would take, beside the weights.
gnl_session_info transcriber_estimate(const gnl_model *model);

// Queues the encoder, for `frames`.
bool transcriber_encode(gnl_transcriber *t, gnl_error *error);
// Begins a pass over the window that was encoded last.
bool transcriber_begin_pass(gnl_transcriber *t, const pass_desc *pass, gnl_error *error);
// Call it after gpu_poll. Once it has set `done`, `result` is that of the pass.
bool transcriber_advance(gnl_transcriber *t, bool *done, gnl_error *error);
// Ends the user's turn, and drops the work that was not submitted.
void transcriber_release(gnl_transcriber *t);
