// The gated delta net and its convolution: by steps of any size, with padding, and from a snapshot.
#include "ops/recurrent.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"

#include <math.h>

enum { TOKENS = 24, KEPT = 10, LAG = 5, SLOTS = 4, LIVE = 3, SNAPSHOT = 2, MAX_SIZE = 256 };

typedef struct delta_case {
    delta_net_desc desc;
    delta_net_layout at;
    uint32_t input_width, width; // an input row is the channels, then alpha, then beta
    const float *inputs, *constants;
} delta_case;

// The SiLU of the convolution, for `count` channels from `first` on. Returns their sum of squares.
static double convolved(const delta_case *d, size_t token, size_t first, size_t count, double *out) {
    double squares = 0;
    for (size_t i = 0, taps = d->desc.taps; i < count; i++) {
        double sum = 0;
        for (size_t back = 0; back < taps && back <= token; back++)
            sum += (double)d->inputs[(token - back) * d->input_width + first + i] *
                   d->constants[(first + i + 1) * taps - 1 - back];
        out[i] = sum / (1 + exp(-sum));
        squares += out[i] * out[i];
    }
    return squares;
}

static void reference_step(const delta_case *d, size_t head, size_t token, double *state, float *out) {
    size_t keys = d->desc.key_size, values = d->desc.value_size, key_heads = d->desc.key_heads;
    size_t key_head = d->desc.tiled ? head % key_heads : head * key_heads / d->desc.value_heads;
    double q[MAX_SIZE], k[MAX_SIZE], v[MAX_SIZE], answers[MAX_SIZE] = {0}, squares = 0;
    double q_length = sqrt(convolved(d, token, key_head * keys, keys, q) + 1e-6);
    double k_length = sqrt(convolved(d, token, (key_heads + key_head) * keys, keys, k) + 1e-6);
    convolved(d, token, 2 * key_heads * keys + head * values, values, v);
    const float *gates = d->inputs + token * d->input_width + d->at.channels + head;
    double rate = d->constants[d->at.rates + head], beta = 1 / (1 + exp(-(double)gates[d->desc.value_heads]));
    double step = log1p(exp((double)gates[0] + d->constants[d->at.biases + head]));
    double decay = exp((d->desc.log_rates ? -exp(rate) : rate) * step);
    for (size_t j = 0; j < values; j++) {
        double *column = state + j * keys, recalled = 0;
        for (size_t i = 0; i < keys; i++)
            recalled += column[i] * decay * k[i] / k_length;
        for (size_t i = 0; i < keys; i++) {
            column[i] = column[i] * decay + k[i] / k_length * beta * (v[j] - recalled);
            answers[j] += column[i] * q[i] / q_length / sqrt((double)keys);
        }
        squares += answers[j] * answers[j];
    }
    for (size_t j = 0; j < values; j++)
        out[j] = (float)(answers[j] / sqrt(squares / (double)values + d->desc.epsilon) * d->constants[d->at.norm + j]);
}

static const float *reference(check *c, const delta_case *d) {
    float *expected = check_array(c, (size_t)TOKENS * d->width, sizeof *expected);
    for (size_t head = 0; head < d->desc.value_heads; head++) {
        double *state = check_array(c, (size_t)d->desc.key_size * d->desc.value_size, sizeof *state);
        for (size_t token = 0; expected && state && token < TOKENS; token++)
            reference_step(d, head, token, state, expected + token * d->width + head * d->desc.value_size);
    }
    return expected;
}

typedef struct stepper {
    gnl_tensor *inputs, *output;
    recurrence memory;
    const float *expected;
} stepper;

static void run_from(check *c, const delta_case *d, const stepper *s, uint32_t first, state_route route) {
    gnl_error *error = &c->graph.error;
    for (uint32_t rows = s->inputs->shape[1], count; check_is_fine(c) && first < TOKENS; first += count) {
        count = MIN(rows, TOKENS - first);
        uint32_t positions[TOKENS];
        for (uint32_t row = 0; row < rows; row++)
            positions[row] = row < count ? first + row : UINT32_MAX;
        gpu_range inputs = s->inputs->memory, where = s->memory.indices->memory;
        inputs.bytes = (uint64_t)count * d->input_width * sizeof(float);
        where.bytes = rows * sizeof *positions;
        if (!gpu_write(c->device, inputs, d->inputs + (size_t)first * d->input_width, error) ||
            !gpu_write(c->device, where, positions, error) ||
            !gpu_write(c->device, s->memory.route->memory, &route, error))
            return;
        check_run(c, count);
        check_compare(c, check_download(c, s->output->memory), s->expected + (size_t)first * d->width,
                      (size_t)count * d->width, 5 * CHECK_FLOAT_TOLERANCE);
    }
}

// Each row but the last, which is padding, runs the same tokens in a slot of its own, a few steps after the one before.
static void run_apart(check *c, const delta_case *d, const stepper *s) {
    gnl_error *error = &c->graph.error;
    size_t input_bytes = d->input_width * sizeof(float);
    for (uint32_t step = 0; step < TOKENS && check_is_fine(c); step++) {
        uint32_t positions[SLOTS], slots[SLOTS] = {0}, live = MIN(step / LAG + 1, SLOTS - 1);
        memset(positions, 0xff, sizeof positions);
        for (uint32_t row = 0; row < live; row++) {
            positions[row] = step - row * LAG;
            slots[row] = (row + 2) % (SLOTS - 1);
            gpu_write(c->device, (gpu_range){s->inputs->memory.buffer, row * input_bytes, input_bytes},
                      d->inputs + (size_t)positions[row] * d->input_width, error);
        }
        gpu_write(c->device, s->memory.indices->memory, positions, error);
        gpu_write(c->device, s->memory.route->memory, slots, error);
        check_run(c, SLOTS);
        const float *got = check_download(c, s->output->memory);
        for (size_t row = 0; got && row < live; row++)
            check_compare(c, got + row * d->width, s->expected + (size_t)positions[row] * d->width, d->width,
                          5 * CHECK_FLOAT_TOLERANCE);
    }
}

static void delta_net(check_suite *suite, delta_net_desc desc, uint32_t rows, bool apart) {
    check c = check_begin(suite);
    uint32_t heads = desc.value_heads, positions[TOKENS] = {0};
    delta_case d = {.desc = desc, .at = delta_net_lay_out(desc), .width = heads * desc.value_size};
    d.input_width = d.at.channels + 2 * heads;
    d.inputs = check_random(&c, (size_t)TOKENS * d.input_width, 4);
    float *constants = check_random(&c, d.at.constant_count, 1);
    for (uint32_t head = 0; constants && !desc.log_rates && head < heads; head++)
        constants[d.at.rates + head] = -fabsf(constants[d.at.rates + head]) / 4;
    d.constants = constants;

    stepper s = {.inputs = check_floats(&c, d.inputs, SHAPE(d.input_width, rows))};
    s.output = check_floats(&c, NULL, SHAPE(d.width, rows));
    s.memory.state =
        check_floats(&c, check_random(&c, (size_t)d.at.state_size * SLOTS, 1), SHAPE(d.at.state_size, SLOTS));
    s.memory.indices = check_indices(&c, positions, rows);
    s.memory.route = check_indices(&c, positions, apart ? rows : sizeof(state_route) / 4);
    s.memory.apart = apart;
    gnl_copy(s.output,
             op_delta_net(gnl_slice(s.inputs, 0, 0, d.at.channels), gnl_slice(s.inputs, 0, d.at.channels, heads),
                          gnl_slice(s.inputs, 0, d.at.channels + heads, heads),
                          check_floats(&c, constants, SHAPE(d.at.constant_count)), s.memory, desc));
    s.expected = check_is_fine(&c) && s.inputs && constants && d.inputs ? reference(&c, &d) : NULL;
    if (s.expected && apart) {
        run_apart(&c, &d, &s);
    } else if (s.expected) {
        run_from(&c, &d, &s, 0, (state_route){0, LIVE, LIVE, .keep_before[3] = KEPT, .keep_slot[3] = SNAPSHOT});
        run_from(&c, &d, &s, KEPT, (state_route){KEPT, SNAPSHOT, LIVE, .keep_before = {KEPT + 1}, .keep_slot = {1}});
        run_from(&c, &d, &s, KEPT + 1, (state_route){.resume_position = KEPT + 1, .resume_slot = 1});
    }
    check_end(suite, &c, "delta_net %ux%u to %ux%u, %u row%s%s", desc.key_heads, desc.key_size, heads, desc.value_size,
              rows, plural(rows), apart ? " apart" : "");
}

// Two steps of two sequences, which change rows between them.
static void convolution_apart(check_suite *suite) {
    enum { WIDTH = 8, TAPS = 2 };
    check c = check_begin(suite);
    const float *x = check_random(&c, 4 * (size_t)WIDTH, 1), *taps = check_random(&c, (size_t)WIDTH * TAPS, 1);
    const uint32_t first[4] = {0, 0}, second[4] = {1, 1}, slots[4] = {0, 1}, swapped[4] = {1, 0};
    gnl_tensor *input = check_floats(&c, x, SHAPE(WIDTH, 2)), *output = check_floats(&c, NULL, SHAPE(WIDTH, 2));
    const recurrence memory = {check_floats(&c, NULL, SHAPE(WIDTH * TAPS, 2)), check_indices(&c, first, 2),
                               check_indices(&c, slots, 2), true};
    gnl_copy(output, op_convolve(input, check_floats(&c, taps, SHAPE(WIDTH * TAPS)), memory));
    check_run(&c, 2);
    if (check_is_fine(&c) && x && taps && input && output && memory.indices && memory.route) {
        float expected[2 * WIDTH];
        for (size_t i = 0; i < COUNT_OF(expected); i++)
            expected[i] = x[(i + WIDTH) % COUNT_OF(expected)] * taps[i % WIDTH * TAPS] +
                          x[COUNT_OF(expected) + i] * taps[i % WIDTH * TAPS + 1];
        gpu_write(c.device, input->memory, x + COUNT_OF(expected), &c.graph.error);
        gpu_write(c.device, memory.indices->memory, second, &c.graph.error);
        gpu_write(c.device, memory.route->memory, swapped, &c.graph.error);
        check_run(&c, 2);
        check_compare(&c, check_download(&c, output->memory), expected, COUNT_OF(expected), CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "convolve, 2 rows apart");
}

void check_recurrent(check_suite *suite) {
    const delta_net_desc usual = {2, 128, 4, 128, 4, .tiled = true, .epsilon = 1e-6F};
    const delta_net_desc odd = {2, 48, 6, 32, 3, .log_rates = true, .epsilon = 1e-3F};
    delta_net(suite, usual, 1, false);
    delta_net(suite, usual, 22, false);
    delta_net(suite, odd, 1, false);
    delta_net(suite, odd, 2, false);
    delta_net(suite, odd, SLOTS, true);
    convolution_apart(suite);
}
