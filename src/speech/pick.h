// Picks Whisper's next token on the GPU, under its rules for timestamps.
#pragma once

#include "graph/graph.h"

// The tokens that give a transcript its structure. Those from `end` on are no text.
typedef struct speech_tokens {
    uint32_t end, start, translate, transcribe, previous, no_speech, no_timestamps;
    uint32_t first_timestamp;
} speech_tokens;

// The state of a pass of the decoder over one window. The host writes it once, and each pick moves it on.
typedef struct pick_state {
    uint32_t token, position; // for the next step
    uint32_t prompt_length;   // these first `tokens` are given
    uint32_t timestamps;      // 0 lifts the rules
    // The range of tokens that the next timestamp is taken from. After the first, there is no end but the vocabulary's.
    uint32_t earliest, after_latest;
    float temperature;
    uint32_t seed;
    float logprob; // the sum over the picked tokens, up to the first `end`
    uint32_t tokens[];
} pick_state;

// `logits` and `bans`, as in models/whisper.h, are F32 rows of `vocabulary` values, padded to a multiple of four.
// `state` is a U32 row, and must have room for one more token.
void op_pick_speech(gnl_tensor *state, gnl_tensor *logits, gnl_tensor *bans, uint32_t vocabulary, speech_tokens tokens);
