// Operations in which each step needs the one before.
#include "ops/strided/scan.h"
#include "support/op_cases.h"

static void check_solve(op_suite *s) {
    check c = op_begin(s);
    sample a = sample_random(&c, SHAPE(9, 9, 3, 2), AS_F32), x = sample_random(&c, SHAPE(13, 9, 3, 2), AS_F32);
    sample b = sample_blank(&c, SHAPE(13, 9, 3, 2));
    FOR_PLACES (p, a)
        a.values[p.index] += p.at[0] == p.at[1] ? 4 : 0;
    FOR_PLACES (p, b)
        for (uint32_t i = 0; i <= p.at[1]; i++)
            b.values[p.index] +=
                *sample_at(a, i, p.at[1], p.at[2], p.at[3]) * *sample_at(x, p.at[0], i, p.at[2], p.at[3]);
    sample_upload(&c, &a, AS_STRIDED);
    sample_upload(&c, &b, AS_F32);
    sample_expect(&c, gnl_solve_triangular(a.tensor, b.tensor), x, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "solve triangular");
}

enum { SIZE = 12, HEADS = 4, TOKENS = 3, SEQUENCES = 2, SNAPSHOTS = 2 };
enum { Q, K, DECAY, RATE, EXTRA, VECTORS };

// Takes one row of the state through one token, and returns its y.
static float step(scan_kind kind, float *s, float in[VECTORS][SIZE], float v) {
    float recalled = 0, y = 0;
    for (int i = 0; i < SIZE; i++)
        recalled += kind == SCAN_DELTA ? s[i] * expf(in[DECAY][i]) * in[K][i] : s[i] * in[RATE][i];
    for (int i = 0; i < SIZE; i++) {
        float k = in[K][i], decay = in[DECAY][i], rate = in[RATE][i], old = s[i], time = log1pf(expf(rate));
        if (kind == SCAN_SELECTIVE)
            s[i] = old * expf(time * decay) + time * v * k;
        else if (kind == SCAN_DELTA)
            s[i] = old * expf(decay) + rate * (v - recalled) * k;
        else
            s[i] = old * decay + v * k + (kind == SCAN_RWKV7 ? recalled * in[EXTRA][i] : 0);
        y += in[Q][i] * (kind == SCAN_RWKV6 ? old + v * k * rate : s[i]);
    }
    return y;
}

static void check_scan(op_suite *s, scan_kind kind) {
    check c = op_begin(s);
    bool transposed = kind == SCAN_RWKV6 || kind == SCAN_GATED, selective = kind == SCAN_SELECTIVE;
    bool narrow = selective || kind == SCAN_DELTA;
    uint32_t channels = transposed ? SIZE : 5, outputs = channels * HEADS * TOKENS * SEQUENCES;
    sample in[VECTORS], state = sample_random(&c, SHAPE(SIZE, channels, HEADS, SEQUENCES), AS_F32);
    sample v = sample_random(&c, SHAPE(channels, HEADS, TOKENS, SEQUENCES), AS_STRIDED);
    for (int i = 0; i < VECTORS; i++)
        in[i] = sample_random(&c, SHAPE(i == RATE && narrow ? 1 : SIZE, i <= K ? 2 : HEADS, TOKENS, SEQUENCES), AS_F32);
    sample expected = sample_blank(&c, SHAPE(outputs + SNAPSHOTS * (uint32_t)sample_count(state)));
    sample y = {{channels, HEADS, TOKENS, SEQUENCES}, expected.values, NULL}, after = state;
    FOR_PLACES (p, ((sample){.size = {channels, HEADS, SEQUENCES, 1}})) {
        uint32_t channel = p.at[0], head = p.at[1], sequence = p.at[2];
        float row[SIZE], vectors[VECTORS][SIZE];
        for (uint32_t i = 0; i < SIZE; i++)
            row[i] = *sample_at(state, transposed ? channel : i, transposed ? i : channel, head, sequence + selective);
        for (uint32_t token = 0; token < TOKENS; token++) {
            for (uint32_t i = 0; i < VECTORS * SIZE; i++)
                vectors[i / SIZE][i % SIZE] =
                    *sample_at(in[i / SIZE], i % SIZE, selective && i / SIZE <= K ? head / 2 : head, token, sequence);
            *sample_at(y, channel, head, token, sequence) =
                0.5F * step(kind, row, vectors, *sample_at(v, channel, head, token, sequence));
            // Earlier tokens are overwritten in the last slot.
            after.values = expected.values + outputs + MIN(TOKENS - 1 - token, SNAPSHOTS - 1) * sample_count(state);
            for (uint32_t i = 0; i < SIZE; i++)
                *sample_at(after, transposed ? channel : i, transposed ? i : channel, head, sequence) = row[i];
        }
    }
    gnl_tensor *swapped = gnl_cast(check_floats(&c, (const float[]){1, 0}, SHAPE(SEQUENCES)), GNL_I32);
    scan_desc desc = {kind,
                      state.tensor,
                      in[Q].tensor,
                      in[K].tensor,
                      v.tensor,
                      in[DECAY].tensor,
                      kind == SCAN_GATED ? NULL : in[RATE].tensor,
                      selective ? swapped : NULL,
                      0.5F,
                      SNAPSHOTS};
    if (kind == SCAN_RWKV7)
        desc.extra = in[EXTRA].tensor;
    sample_expect(&c, tensor_scan(desc), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "scan %d", kind);
}

void op_cases_scans(op_suite *s) {
    check_solve(s);
    for (int kind = 0; kind <= SCAN_DELTA; kind++)
        check_scan(s, (scan_kind)kind);
}
