// Mixtures of experts: routing, and the products by matvec and by tiles.
#include "ops/experts.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"

#include <math.h>

enum { MAX_WIDTH = 256 };

typedef struct mixture {
    const char *format;
    uint32_t width, hidden, experts, rows, live_rows;
    routing_desc routing;
    expert_glu glu; // with a limit, it has biases too; with `gelu`, scales
} mixture;

typedef struct mixture_data {
    float *gate, *up, *down, *in_biases, *out_biases, *norm, *scales;
} mixture_data;

static void add_expert(const mixture *m, const mixture_data *d, size_t expert, double weight, const float *x,
                       float *out) {
    float hidden[MAX_WIDTH], limit = m->glu.limit;
    for (size_t i = 0, row = expert * m->hidden; i < m->hidden; i++, row++) {
        double gate = check_dot(d->gate + row * m->width, x, m->width),
               up = check_dot(d->up + row * m->width, x, m->width);
        if (limit > 0) {
            gate = fmin(gate + d->in_biases[row], limit);
            up = fmin(fmax(up + d->in_biases[(size_t)m->routing.count * m->hidden + row], -limit), limit) + 1;
        }
        double opening = m->glu.gelu ? (1 + tanh(0.7978845608 * (gate + 0.044715 * gate * gate * gate))) / 2
                                     : 1 / (1 + exp(-gate * (limit > 0 ? m->glu.sharpness : 1)));
        hidden[i] = (float)(up * gate * opening);
    }
    for (size_t i = 0, row = expert * m->width; i < m->width; i++, row++) {
        double bias = limit > 0 ? d->out_biases[row] : 0;
        out[i] += (float)(weight * (check_dot(d->down + row * m->hidden, hidden, m->hidden) + bias));
    }
}

static bool is_chosen(const mixture *m, const float *logits, size_t expert) {
    uint32_t better = 0;
    for (size_t other = 0; other < m->experts; other++)
        better += other < expert ? logits[other] >= logits[expert] : logits[other] > logits[expert];
    return better < m->routing.chosen;
}

static void reference_token(const mixture *m, const mixture_data *d, const float *logits, const float *x, float *out) {
    float normed[MAX_WIDTH];
    double total = 0, size = sqrt(check_dot(x, x, m->width) / m->width);
    for (size_t i = 0; i < m->width; i++)
        normed[i] = (float)(x[i] / size * d->norm[i]);
    for (size_t e = 0; e < m->experts; e++)
        total += !m->routing.normalized || is_chosen(m, logits, e) ? exp((double)logits[e]) : 0;
    for (size_t e = m->routing.first; e < m->routing.first + m->routing.count; e++)
        if (is_chosen(m, logits, e))
            add_expert(m, d, e - m->routing.first, exp((double)logits[e]) / total * (d->scales ? d->scales[e] : 1),
                       normed, out);
}

// Leaves NaNs in the memory that later temporaries get, as nothing may depend on what a kernel did not write.
static void spoil_temporaries(check *c, tensor_shape shape) {
    enum { AT_ONCE = 6 };
    size_t count = (size_t)shape.sizes[0] * shape.sizes[1];
    float *nans = check_array(c, count, sizeof *nans);
    for (size_t i = 0; nans && i < count; i++)
        nans[i] = NAN;
    gnl_tensor *source = check_floats(c, nans, shape), *sink = check_floats(c, NULL, shape), *spoiled[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++)
        spoiled[i] = op_rms_norm(source, 0);
    for (size_t i = 0; i < AT_ONCE; i++)
        gnl_copy(sink, op_rms_norm(spoiled[i], 0));
}

static void experts(check_suite *suite, mixture m) {
    check c = check_begin(suite);
    const quant_format *format = quant_find(m.format);
    uint32_t count = m.routing.count, *positions = check_array(&c, m.rows, sizeof *positions);
    float *x = check_random(&c, (size_t)m.rows * m.width, 0.5F),
          *logits = check_random(&c, (size_t)m.rows * m.experts, 2);
    float *expected = check_array(&c, (size_t)m.rows * m.width, sizeof *expected);
    mixture_data d = {.in_biases = check_random(&c, (size_t)2 * count * m.hidden, 1),
                      .out_biases = check_random(&c, (size_t)count * m.width, 1)};
    d.norm = check_random(&c, m.width, 0.5F);
    d.scales = m.glu.gelu ? check_random(&c, m.experts, 1) : NULL;
    gnl_tensor *gate = check_weights(&c, format, m.width, count * m.hidden, &d.gate);
    gnl_tensor *up = check_weights(&c, format, m.width, count * m.hidden, &d.up);
    gnl_tensor *down = check_weights(&c, format, m.hidden, count * m.width, &d.down);
    if (check_is_fine(&c) && positions && x && logits && expected && d.in_biases && d.out_biases && d.norm) {
        for (size_t row = 0; row < m.rows; row++) {
            // One expert overflows its tiles, and the last two tie.
            float *own = logits + row * m.experts;
            own[m.routing.first] = 2;
            own[m.experts - 1] = own[m.experts - 2];
            positions[row] = row < m.live_rows ? (uint32_t)row : UINT32_MAX;
            reference_token(&m, &d, own, x + row * m.width, expected + row * m.width);
        }
        if (count < m.experts)
            spoil_temporaries(&c, SHAPE(m.routing.chosen * m.hidden, m.rows));
        bool biased = m.glu.limit > 0;
        gnl_tensor *in = op_rms_norm(check_floats(&c, x, SHAPE(m.width, m.rows)), 0);
        in = gnl_mul(in, check_floats(&c, d.norm, SHAPE(m.width)));
        gnl_tensor *in_biases = biased ? check_floats(&c, d.in_biases, SHAPE(2 * count * m.hidden)) : NULL;
        gnl_tensor *out_biases = biased ? check_floats(&c, d.out_biases, SHAPE(count * m.width)) : NULL;
        m.routing.scales = d.scales ? check_floats(&c, d.scales, SHAPE(m.experts)) : NULL;
        routing route = op_route(check_floats(&c, logits, SHAPE(m.experts, m.rows)),
                                 check_indices(&c, positions, m.rows), m.routing);
        gate = op_experts_in(gate, in, &route);
        gnl_tensor *hidden = op_experts_glu(gate, op_experts_in(up, in, &route), in_biases, &route, m.glu);
        check_result(&c, gnl_slice(op_experts_out(down, hidden, out_biases, &route), 1, 0, m.live_rows), expected,
                     format->integer ? 6 * CHECK_BYTE_TOLERANCE : 5 * CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "%u of %u %s experts, %u row%s", m.routing.chosen, m.experts, m.format, m.rows,
              plural(m.rows));
}

void check_experts(check_suite *suite) {
    const expert_glu plain = {0}, limited = {2, 1.702F, false};
    experts(suite, (mixture){"Q4_0", 64, 96, 37, 1, 1, {3, true, 0, 37, NULL}, plain});
    experts(suite, (mixture){"Q4_0", 64, 96, 6, 50, 41, {2, true, 0, 6, NULL}, plain});
    experts(suite, (mixture){"F16", 72, 40, 9, 3, 3, {4, false, 2, 5, NULL}, limited});
    experts(suite, (mixture){"F16", 72, 40, 9, 20, 19, {4, false, 2, 5, NULL}, limited});
    experts(suite, (mixture){"F16", 72, 40, 9, 1, 1, {4, true, 2, 5, NULL}, {.gelu = true}});
}

void check_tuned_experts(check_suite *suite, knob_use use) {
    if (use == FOR_MANY_TOKENS)
        experts(suite, (mixture){"Q4_0", 64, 96, 4, 50, 41, {2, true, 0, 4, NULL}, {.limit = 0}});
}

void check_tensor_core_experts(check_suite *suite, bool thorough) {
    experts(suite, (mixture){"Q4_0", 64, 96, 6, 68, 65, {2, true, 1, 4, NULL}, {.limit = 0}});
    if (!thorough)
        return;
    experts(suite, (mixture){"Q4_0", 64, 96, 6, 68, 65, {2, true, 0, 6, NULL}, {.limit = 0}});
    experts(suite, (mixture){"Q4_0", 64, 96, 9, 68, 65, {2, true, 0, 9, NULL}, {.limit = 0}});
    experts(suite, (mixture){"Q8_0", 64, 96, 6, 150, 141, {2, true, 0, 6, NULL}, {2, 1.702F, false}});
}
