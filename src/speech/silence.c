// Speech rises and falls. Averaged over a tenth of a second and an eighth of the bins, steady noise of any colour stays
// within 4 dB of its background, while syllables rise far above theirs even under noise as loud as they are.
#include "speech/silence.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    BLOCK = 10,        // frames
    FEWEST_BLOCKS = 8, // that show a background
};

static const float rise = 0.6F;     // 6 dB
static const float faintest = -8.F; // the last bit of 16-bit samples stays below this

static float level_of(const spectrogram *sound, uint32_t first_frame, uint32_t first_bin, uint32_t bins) {
    float sum = 0;
    for (uint32_t f = first_frame; f < first_frame + BLOCK; f++) {
        const float *frame = spectrogram_frame(sound, f) + first_bin;
        for (uint32_t bin = 0; bin < bins; bin++)
            sum += MAX(frame[bin], faintest);
    }
    return sum / (float)(BLOCK * bins);
}

static int compare_levels(const void *a, const void *b) {
    float left = *(const float *)a, right = *(const float *)b;
    return (left > right) - (left < right);
}

bool silence_fills(const spectrogram *sound, uint32_t bins, uint32_t first, uint32_t count, background *latest) {
    float levels[SILENCE_MOST_FRAMES / BLOCK];
    uint32_t blocks = MIN(count, SILENCE_MOST_FRAMES) / BLOCK, width = bins / SILENCE_BANDS;
    bool silent = true, few = blocks < FEWEST_BLOCKS;
    for (uint32_t band = 0; blocks && band < SILENCE_BANDS; band++) {
        for (uint32_t i = 0; i < blocks; i++)
            levels[i] = level_of(sound, first + i * BLOCK, band * width, width) - faintest;
        qsort(levels, blocks, sizeof *levels, compare_levels);
        latest->levels[band] = few ? latest->levels[band] : levels[blocks / 4];
        // The loudest block may hold a mere click.
        silent &= levels[blocks - (few ? 1 : 2)] <= latest->levels[band] + rise;
    }
    return silent;
}
