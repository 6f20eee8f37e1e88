// Whisper: an encoder of a window of sound, and a decoder of text that attends to it. src/speech runs them.
#pragma once

#include "models/architecture.h"

typedef struct whisper_layer {
    nn_norm attention_norm, feed_forward_norm;
    nn_attention_weights attention;
    nn_linear up, down;
    // The decoder's attention to the sound.
    nn_norm cross_norm;
    nn_linear cross_query, cross_keys_and_values, cross_output;
} whisper_layer;

typedef struct whisper_stack {
    const nn_matrix *positions;
    whisper_layer *layers;
    uint32_t layer_count;
    nn_norm final_norm;
} whisper_stack;

// Where a token may not be written.
enum { WHISPER_BANNED_FIRST = 1, WHISPER_BANNED = 2 };

typedef struct whisper {
    uint32_t width, mel_bins;
    uint32_t sound_rows; // of the encoder's result, each for two frames of the spectrogram
    nn_linear convolutions[2];
    whisper_stack encoder, decoder;
    const nn_matrix *embedding, *head;

    // From generation_config.json.
    float *bans; // for each token, and up to a multiple of four
    bool multilingual;
    uint32_t latest_first_timestamp; // UINT32_MAX is any
    const char *language;            // that a fine-tuned model was made for; may be NULL
} whisper;

// `frames` is the spectrogram with a row of zeros at each end. `hidden` is room for as many rows of the model's width
// as there are frames, after a row of zeros. `b->ranges` has all rows for each. Fills in the F16 `sound` for the
// decoder: its first layer's keys, that layer's values, and so on.
void whisper_encode(nn_builder *b, const whisper *model, gnl_tensor *frames, gnl_tensor *hidden,
                    gnl_tensor *const *sound);
// The logits that follow one token. `last_row` holds the number of the sound's last row.
gnl_tensor *whisper_decode(nn_builder *b, const whisper *model, gnl_tensor *const *sound, gnl_tensor *last_row);
