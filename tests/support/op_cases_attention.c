// Softmax, attention and position embeddings.
#include "support/op_cases.h"

typedef struct scoring {
    gnl_scores scores;
    sample mask, sinks;
} scoring;

typedef enum score_extras {
    PLAIN,
    MASKED = 1,
    SINKS = 2,
    SLOPED_AND_CAPPED = 4,
    BANDED = 8, // the mask shows each query a window of keys, and adds nothing
} score_extras;

// The mask has a spare row, and hides all from query 1, and keys 64 to 127 from all.
static scoring make_scoring(check *c, const uint32_t size[4], unsigned extras) {
    scoring s = {.scores = {.scale = 0.7F}};
    if (extras & MASKED) {
        s.mask = sample_random(c, SHAPE(size[0], size[1] + 1, 1, size[3]), AS_F32);
        FOR_PLACES (p, s.mask)
            if (p.at[1] == 1 || p.at[0] / 64 == 1 || s.mask.values[p.index] < -0.5F)
                s.mask.values[p.index] = -INFINITY;
        FOR_PLACES (p, s.mask)
            if (extras & BANDED)
                s.mask.values[p.index] = p.at[0] - p.at[1] - 11 * p.at[3] < 45 && p.at[1] != 1 ? 0 : -INFINITY;
        sample_upload(c, &s.mask, AS_F16);
        s.scores.mask = s.mask.tensor;
    }
    if (extras & SINKS) {
        s.sinks = sample_random(c, SHAPE(size[2]), AS_F32);
        s.scores.sinks = s.sinks.tensor;
    }
    if (extras & SLOPED_AND_CAPPED) {
        s.scores.alibi = 8;
        s.scores.soft_cap = 1.5F;
    }
    return s;
}

// In place, on [keys, queries, heads, batch].
static void softmax(sample x, const scoring *s) {
    double cap = s->scores.soft_cap, first_heads = exp2(floor(log2(x.size[2]))), sum = 0;
    FOR_PLACES (p, x) {
        double score = x.values[p.index] * s->scores.scale, head = p.at[2];
        double power = head < first_heads ? head + 1 : (2 * (head - first_heads) + 1) / 2;
        score = cap != 0 ? cap * tanh(score / cap) : score;
        if (s->mask.values)
            score +=
                *sample_at(s->mask, p.at[0], p.at[1], p.at[2], p.at[3]) * exp2(-s->scores.alibi * power / first_heads);
        if (p.at[0] == 0)
            sum = s->sinks.values ? expf(s->sinks.values[p.at[2]]) : 0;
        sum += x.values[p.index] = (float)exp(score);
        for (uint32_t i = 0; p.at[0] + 1 == x.size[0] && sum > 0 && i < x.size[0]; i++)
            x.values[p.index - i] /= (float)sum;
    }
}

static void check_softmax(op_suite *s, tensor_shape shape, unsigned extras, unsigned layout) {
    check c = op_begin(s);
    sample x = sample_random(&c, shape, layout);
    scoring rules = make_scoring(&c, x.size, extras);
    softmax(x, &rules);
    sample_expect(&c, gnl_softmax(x.tensor, rules.scores), x, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "softmax of %u", x.size[0]);
}

// Most of these chances are too small for a float.
static void check_log_softmax(op_suite *s) {
    check c = op_begin(s);
    sample x = sample_random(&c, SHAPE(37), AS_F32);
    double sum = 0;
    FOR_PLACES (p, x)
        sum += exp(256.0 * x.values[p.index]);
    FOR_PLACES (p, x)
        x.values[p.index] = (float)(256.0 * x.values[p.index] - log(sum));
    sample_expect(&c, gnl_log_softmax(gnl_scale(x.tensor, 256)), x, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "log softmax");
}

typedef struct attention_case {
    uint32_t key_size, value_size, queries, keys;
    unsigned extras, layout;
} attention_case;

static void check_attend(op_suite *s, attention_case t) {
    enum { HEADS = 6, KEY_HEADS = 2, SHARING = HEADS / KEY_HEADS, BATCH = 2 };
    check c = op_begin(s);
    sample q = sample_random(&c, SHAPE(t.key_size, t.queries, HEADS, BATCH), t.layout & (AS_STRIDED | AS_HUGE));
    sample k = sample_random(&c, SHAPE(t.key_size, t.keys, KEY_HEADS, BATCH), t.layout & ~AS_HUGE);
    sample v = sample_random(&c, SHAPE(t.value_size, t.keys, KEY_HEADS, BATCH), t.layout & ~AS_HUGE);
    sample weights = sample_blank(&c, SHAPE(t.keys, t.queries, HEADS, BATCH));
    sample expected = sample_blank(&c, SHAPE(t.value_size * HEADS, t.queries, BATCH));
    scoring rules = make_scoring(&c, weights.size, t.extras);
    rules.scores.scale *= t.layout & AS_HUGE ? 1e-9F : 1;
    FOR_PLACES (p, weights) {
        const float *query = sample_at(q, 0, p.at[1], p.at[2], p.at[3]);
        const float *key = sample_at(k, 0, p.at[0], p.at[2] / SHARING, p.at[3]);
        for (uint32_t i = 0; i < t.key_size; i++)
            weights.values[p.index] += query[i] * key[i];
    }
    softmax(weights, &rules);
    FOR_PLACES (p, weights) {
        const float *value = sample_at(v, 0, p.at[0], p.at[2] / SHARING, p.at[3]);
        float *out = sample_at(expected, p.at[2] * t.value_size, p.at[1], p.at[3], 0);
        for (uint32_t i = 0; i < t.value_size; i++)
            out[i] += weights.values[p.index] * value[i];
    }
    sample_expect(&c, gnl_attend(q.tensor, k.tensor, v.tensor, rules.scores), expected, CHECK_FLOAT_TOLERANCE);
    op_expect_tensor_cores(s, &c);
    check_end(&s->suite, &c, "attention of %u queries to %u keys", t.queries, t.keys);
}

// Which of a token's four positions a pair follows, and how far down the frequencies it is.
static uint32_t find_section(const gnl_rotary_desc *d, uint32_t pair, uint32_t *steps) {
    const uint32_t *sizes = d->sections;
    uint32_t section = 0, rest = pair % MAX(sizes[0] + sizes[1] + sizes[2] + sizes[3], 1);
    *steps = pair;
    if (d->kind == GNL_ROTARY_INTERLEAVED)
        return rest / 3 < sizes[rest % 3] ? rest % 3 : 3;
    while (d->kind >= GNL_ROTARY_SECTIONS && rest >= sizes[section])
        rest -= sizes[section++];
    if (d->kind == GNL_ROTARY_VISION)
        *steps = 2 * rest;
    return section;
}

static void check_rotary(op_suite *s, gnl_rotary_kind kind, bool joined_heads) {
    enum { HEAD = 30, HEADS = 3, TOKENS = 5, PAIRS = 11 };
    check c = op_begin(s);
    tensor_shape shape = SHAPE(HEAD, HEADS, TOKENS, joined_heads ? 1 : 2);
    sample x = sample_random(&c, shape, AS_STRIDED), expected = sample_blank(&c, shape);
    sample divisors = sample_blank(&c, SHAPE(PAIRS));
    sample positions = sample_blank(&c, SHAPE(TOKENS, kind >= GNL_ROTARY_SECTIONS ? 4 : 1));
    FOR_PLACES (p, positions)
        positions.values[p.index] = (float)(check_random_bits(&c) % 60) - 9;
    FOR_PLACES (p, divisors)
        divisors.values[p.index] = 1 + (float)p.index / 8;
    sample_upload(&c, &positions, AS_F32);
    sample_upload(&c, &divisors, AS_F32);
    gnl_rotary_desc d = {
        kind,           joined_heads ? HEAD : 0,     .first = 6,        .columns = 2 * PAIRS, .sections = {3, 2, 2, 1},
        .base = 100,    .divisors = divisors.tensor, .slowdown = 0.25F, .magnitude = 1.2F,    .spared = 0.8F,
        .ramp = {2, 7}, .inverse = joined_heads};
    memcpy(expected.values, x.values, sample_count(x) * sizeof *x.values);
    FOR_PLACES (p, x) {
        uint32_t pair = p.at[0], steps, section = find_section(&d, pair, &steps);
        if (pair >= PAIRS)
            continue;
        double spared = d.spared * fmin(fmax((d.ramp[1] - (double)pair) / (d.ramp[1] - d.ramp[0]), 0), 1);
        double angle = *sample_at(positions, p.at[2], section, 0, 0) * pow(d.base, -(double)steps / PAIRS) /
                       divisors.values[pair] * (spared + (1 - spared) * d.slowdown) * (d.inverse ? -1 : 1);
        size_t a = p.index + d.first + (kind == GNL_ROTARY_ADJACENT ? pair : 0);
        size_t b = a + (kind == GNL_ROTARY_ADJACENT ? 1 : PAIRS);
        expected.values[a] = (float)((x.values[a] * cos(angle) - x.values[b] * sin(angle)) * d.magnitude);
        expected.values[b] = (float)((x.values[a] * sin(angle) + x.values[b] * cos(angle)) * d.magnitude);
    }
    gnl_tensor *input = joined_heads ? gnl_reshape(x.tensor, SHAPE(HEAD * HEADS, TOKENS)) : x.tensor;
    gnl_tensor *result = gnl_rotary(input, gnl_cast(positions.tensor, GNL_I32), d);
    sample_expect(&c, gnl_reshape(result, shape), expected, CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "rotary %d", kind);
}

static void check_timestep_embedding(op_suite *s) {
    enum { PAIRS = 10 };
    check c = op_begin(s);
    sample steps = sample_random(&c, SHAPE(3), AS_F32), expected = sample_blank(&c, SHAPE(2 * PAIRS + 1, 3));
    FOR_PLACES (p, expected) {
        double angle = 32 * steps.values[p.at[1]] * pow(10000, -(double)(p.at[0] % PAIRS) / PAIRS);
        if (p.at[0] < 2 * PAIRS)
            expected.values[p.index] = (float)(p.at[0] < PAIRS ? cos(angle) : sin(angle));
    }
    sample_expect(&c, gnl_timestep_embedding(gnl_scale(steps.tensor, 32), 2 * PAIRS + 1, 10000), expected,
                  CHECK_FLOAT_TOLERANCE);
    check_end(&s->suite, &c, "timestep embedding");
}

void op_cases_attention(op_suite *s) {
    static const attention_case cases[] = {
        {64, 64, 1, 100, PLAIN, AS_F16},     {168, 40, 3, 601, MASKED | SINKS | SLOPED_AND_CAPPED, AS_F16},
        {13, 8, 2, 300, MASKED, AS_STRIDED}, {1100, 8, 1, 9, PLAIN, AS_F16},
        {40, 72, 35, 203, MASKED, AS_F16},   {13, 8, 9, 5, MASKED | SINKS | SLOPED_AND_CAPPED, AS_STRIDED},
        {64, 64, 33, 77, PLAIN, AS_F32},
    };
    check_softmax(s, SHAPE(1, 3), PLAIN, AS_F32);
    check_softmax(s, SHAPE(9001, 3), MASKED, AS_F32);
    check_softmax(s, SHAPE(131, 3, 6, 2), MASKED | SINKS | SLOPED_AND_CAPPED, AS_STRIDED);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_attend(s, cases[i]);
    for (int kind = 0; kind <= GNL_ROTARY_VISION; kind++)
        check_rotary(s, (gnl_rotary_kind)kind, false);
    check_rotary(s, GNL_ROTARY_ADJACENT, true);
    check_rotary(s, GNL_ROTARY_HALVES, true);
    s->binding_bytes = 2000;
    check_softmax(s, SHAPE(100, 4, 3), MASKED | SINKS | SLOPED_AND_CAPPED, AS_F32);
    s->binding_bytes = 9000;
    check_attend(s, (attention_case){8, 64, 9, 5, MASKED, AS_F16});
    s->binding_bytes = 0;
    check_log_softmax(s);
    check_timestep_embedding(s);
}

void op_cases_attention_on_tensor_cores(op_suite *s, bool thorough) {
    if (thorough)
        check_attend(s, (attention_case){32, 32, 33, 77, PLAIN, AS_F16});
    check_attend(s, (attention_case){13, 24, 35, 203, MASKED | SINKS | SLOPED_AND_CAPPED, AS_F16 | AS_STRIDED});
    s->binding_bytes = 64000;
    check_attend(s, (attention_case){8, 32, 130, 100, MASKED | BANDED, AS_F16 | AS_HUGE});
    s->binding_bytes = 0;
}
