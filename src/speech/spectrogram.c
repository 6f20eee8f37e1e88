#include "speech/spectrogram.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRAME = 400, // samples, of which half lie before a frame's own time
    HALF = FRAME / 2,
    FREQUENCIES = HALF + 1,
    // Frames are transformed side by side, for the compiler to use vectors, and two as one complex signal.
    LANES = 8,
    BATCH = 2 * LANES,
    BATCH_SAMPLES = (BATCH - 1) * SPECTROGRAM_HOP + FRAME,
    SPARE_FRAMES = 2 * BATCH, // for those that samples already taken will make
};

#define TURN 6.283185307179586

typedef struct lanes {
    float real[LANES], imaginary[LANES];
} lanes;

typedef struct mel_filter {
    uint32_t first, end;
    float weights[FREQUENCIES];
} mel_filter;

struct spectrogram {
    uint32_t bins, capacity, count;
    float *ring;
    uint64_t samples; // all that were added
    float pending[BATCH_SAMPLES];
    size_t pending_count;
    float hann[FRAME], cosines[FRAME], sines[FRAME];
    lanes stages[2][FRAME];
    float powers[FREQUENCIES][BATCH];
    mel_filter filters[];
};

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
static double hertz_of(double mels) {
    return mels < 15 ? mels * 200 / 3 : 1000 * exp((mels - 15) * log(6.4) / 27);
}

// Triangles of equal area, each from the peak before it to the peak after it.
static void make_filter(mel_filter *filter, uint32_t bin, uint32_t bins) {
    double spacing = (15 + log(8) * 27 / log(6.4)) / (bins + 1);
    double low = hertz_of(bin * spacing), peak = hertz_of((bin + 1) * spacing), high = hertz_of((bin + 2) * spacing);
    for (uint32_t i = 0; i < FREQUENCIES; i++) {
        double hertz = i * 8000.0 / HALF, height = fmin((hertz - low) / (peak - low), (high - hertz) / (high - peak));
        if (height <= 0)
            continue;
        filter->weights[i] = (float)(height * 2 / (high - low));
        filter->first = filter->end ? filter->first : i;
        filter->end = i + 1;
    }
}

spectrogram *spectrogram_create(uint32_t bins, uint32_t capacity, gnl_error *error) {
    spectrogram *s = calloc(1, sizeof *s + bins * sizeof *s->filters);
    float *ring = calloc((size_t)capacity + SPARE_FRAMES, (bins + 1) * sizeof *ring);
    if (!s || !ring) {
        free(s);
        free(ring);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    s->bins = bins;
    s->capacity = capacity + SPARE_FRAMES;
    s->ring = ring;
    s->pending_count = HALF; // left for the mirror image of the start
    for (uint32_t i = 0; i < FRAME; i++) {
        s->cosines[i] = (float)cos(TURN * i / FRAME);
        s->sines[i] = (float)-sin(TURN * i / FRAME);
        s->hann[i] = (float)(0.5 - 0.5 * cos(TURN * i / FRAME));
    }
    for (uint32_t bin = 0; bin < bins; bin++)
        make_filter(&s->filters[bin], bin, bins);
    return s;
}

void spectrogram_free(spectrogram *s) {
    if (s)
        free(s->ring);
    free(s);
}

// Stores a result of a butterfly, turned by a multiple of the smallest angle.
static inline void put_turned(const spectrogram *s, lanes *to, size_t lane, float real, float imaginary, size_t angle) {
    to->real[lane] = real * s->cosines[angle] - imaginary * s->sines[angle];
    to->imaginary[lane] = real * s->sines[angle] + imaginary * s->cosines[angle];
}

static void butterfly_of_4(const spectrogram *restrict s, const lanes *restrict from, lanes *restrict to,
                           size_t angle) {
    const lanes *a = from, *b = from + FRAME / 4, *c = from + 2 * FRAME / 4, *d = from + 3 * FRAME / 4;
    for (size_t i = 0; i < LANES; i++) {
        float even_r = a->real[i] + c->real[i], even_i = a->imaginary[i] + c->imaginary[i];
        float odd_r = b->real[i] + d->real[i], odd_i = b->imaginary[i] + d->imaginary[i];
        float ac_r = a->real[i] - c->real[i], ac_i = a->imaginary[i] - c->imaginary[i];
        float bd_r = b->real[i] - d->real[i], bd_i = b->imaginary[i] - d->imaginary[i];
        to->real[i] = even_r + odd_r;
        to->imaginary[i] = even_i + odd_i;
        put_turned(s, to + 1, i, ac_r + bd_i, ac_i - bd_r, angle);
        put_turned(s, to + 2, i, even_r - odd_r, even_i - odd_i, 2 * angle);
        put_turned(s, to + 3, i, ac_r - bd_i, ac_i + bd_r, 3 * angle);
    }
}

// Results k and 5 - k share their terms, but for the sign of the sines.
static void butterfly_of_5(const spectrogram *restrict s, const lanes *restrict from, lanes *restrict to,
                           size_t angle) {
    const lanes *a = from, *b = a + FRAME / 5, *c = b + FRAME / 5, *d = c + FRAME / 5, *e = d + FRAME / 5;
    const float cos1 = s->cosines[FRAME / 5], cos2 = s->cosines[2 * FRAME / 5];
    const float sin1 = s->sines[FRAME / 5], sin2 = s->sines[2 * FRAME / 5];
    for (size_t i = 0; i < LANES; i++) {
        float outer_r = b->real[i] + e->real[i], outer_i = b->imaginary[i] + e->imaginary[i];
        float inner_r = c->real[i] + d->real[i], inner_i = c->imaginary[i] + d->imaginary[i];
        float be_r = b->real[i] - e->real[i], be_i = b->imaginary[i] - e->imaginary[i];
        float cd_r = c->real[i] - d->real[i], cd_i = c->imaginary[i] - d->imaginary[i];
        float even1_r = a->real[i] + cos1 * outer_r + cos2 * inner_r, odd1_r = sin1 * be_r + sin2 * cd_r;
        float even1_i = a->imaginary[i] + cos1 * outer_i + cos2 * inner_i, odd1_i = sin1 * be_i + sin2 * cd_i;
        float even2_r = a->real[i] + cos2 * outer_r + cos1 * inner_r, odd2_r = sin2 * be_r - sin1 * cd_r;
        float even2_i = a->imaginary[i] + cos2 * outer_i + cos1 * inner_i, odd2_i = sin2 * be_i - sin1 * cd_i;
        to->real[i] = a->real[i] + outer_r + inner_r;
        to->imaginary[i] = a->imaginary[i] + outer_i + inner_i;
        put_turned(s, to + 1, i, even1_r - odd1_i, even1_i + odd1_r, angle);
        put_turned(s, to + 2, i, even2_r - odd2_i, even2_i + odd2_r, 2 * angle);
        put_turned(s, to + 3, i, even2_r + odd2_i, even2_i - odd2_r, 3 * angle);
        put_turned(s, to + 4, i, even1_r + odd1_i, even1_i - odd1_r, 4 * angle);
    }
}

// A stage of Stockham's FFT, after stages whose radices multiply to `stride`.
static void transform_stage(const spectrogram *s, const lanes *from, lanes *to, size_t radix, size_t stride) {
    for (size_t start = 0; start < FRAME / radix; start += stride) {
        for (size_t i = 0; i < stride; i++) {
            lanes results[5];
            (radix == 4 ? butterfly_of_4 : butterfly_of_5)(s, from + start + i, results, start);
            for (size_t k = 0; k < radix; k++)
                to[start * radix + k * stride + i] = results[k];
        }
    }
}

static void find_powers(spectrogram *s) {
    static const uint32_t radices[] = {4, 4, 5, 5};
    lanes *signal = s->stages[0];
    for (size_t i = 0; i < FRAME; i++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            signal[i].real[lane] = s->hann[i] * s->pending[lane * SPECTROGRAM_HOP + i];
            signal[i].imaginary[lane] = s->hann[i] * s->pending[(LANES + lane) * SPECTROGRAM_HOP + i];
        }
    }
    for (uint32_t i = 0, stride = 1; i < COUNT_OF(radices); stride *= radices[i++])
        transform_stage(s, s->stages[i % 2], s->stages[1 - i % 2], radices[i], stride);
    // The two real signals' spectra are the symmetric and the antisymmetric part.
    for (size_t i = 0; i < FREQUENCIES; i++) {
        const lanes a = signal[i], b = signal[(FRAME - i) % FRAME];
        for (size_t lane = 0; lane < LANES; lane++) {
            float x = a.real[lane] + b.real[lane], y = a.imaginary[lane] - b.imaginary[lane];
            float u = a.real[lane] - b.real[lane], v = a.imaginary[lane] + b.imaginary[lane];
            s->powers[i][lane] = (x * x + y * y) / 4;
            s->powers[i][LANES + lane] = (u * u + v * v) / 4;
        }
    }
}

static float *place_of(const spectrogram *s, uint32_t index) {
    return s->ring + (size_t)(index % s->capacity) * (s->bins + 1);
}

// Makes frames of the pending samples, and keeps those that later frames need.
static void add_frames(spectrogram *s, uint32_t count) {
    if (s->count == 0)
        for (size_t i = 0; i < HALF; i++)
            s->pending[i] = s->pending[FRAME - i];
    find_powers(s);
    float *frames[BATCH];
    for (uint32_t f = 0; f < count; f++) {
        frames[f] = place_of(s, s->count++);
        frames[f][s->bins] = -INFINITY;
    }
    for (uint32_t bin = 0; bin < s->bins; bin++) {
        const mel_filter *filter = &s->filters[bin];
        float sums[BATCH] = {0};
        for (uint32_t i = filter->first; i < filter->end; i++)
            for (size_t f = 0; f < BATCH; f++)
                sums[f] += filter->weights[i] * s->powers[i][f];
        for (size_t f = 0; f < count; f++) {
            float level = frames[f][bin] = logf(MAX(sums[f], 1e-10F)) * 0.43429448F;
            frames[f][s->bins] = MAX(frames[f][s->bins], level);
        }
    }
    s->pending_count = BATCH_SAMPLES - BATCH * SPECTROGRAM_HOP;
    memmove(s->pending, s->pending + (size_t)BATCH * SPECTROGRAM_HOP, s->pending_count * sizeof *s->pending);
}

static void take(spectrogram *s, const float *samples, size_t count) {
    for (size_t done = 0, part; done < count; done += part) {
        part = MIN(count - done, BATCH_SAMPLES - s->pending_count);
        if (samples)
            memcpy(s->pending + s->pending_count, samples + done, part * sizeof *samples);
        else
            memset(s->pending + s->pending_count, 0, part * sizeof *samples);
        s->pending_count += part;
        if (s->pending_count == BATCH_SAMPLES)
            add_frames(s, (uint32_t)MIN(BATCH, s->samples / SPECTROGRAM_HOP - s->count));
    }
}

size_t spectrogram_room(const spectrogram *s, uint32_t first_needed) {
    uint64_t end = ((uint64_t)first_needed + s->capacity) * SPECTROGRAM_HOP;
    return (size_t)(end - MIN(end, s->samples));
}

void spectrogram_add(spectrogram *s, const float *samples, size_t count) {
    s->samples += count;
    take(s, samples, count);
}

void spectrogram_end(spectrogram *s) {
    float mirror[HALF] = {0};
    for (size_t i = 0; i + 2 <= s->pending_count && i < HALF; i++)
        mirror[i] = s->pending[s->pending_count - 2 - i];
    take(s, mirror, HALF);
    if (s->count < s->samples / SPECTROGRAM_HOP)
        take(s, NULL, BATCH_SAMPLES - s->pending_count);
}

uint32_t spectrogram_frames(const spectrogram *s) {
    return s->count;
}

const float *spectrogram_frame(const spectrogram *s, uint32_t index) {
    return place_of(s, index);
}
