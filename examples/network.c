// Teaches a network of two layers the XOR function. One run of the graph is one step of gradient descent.
#include <gunnel_tensor.h>
#include <stdio.h>

enum { INPUTS = 2, HIDDEN = 8, SAMPLES = 4, STEPS = 300 };

static void descend(gnl_tensor *weights, gnl_tensor *gradient) {
    gnl_copy(weights, gnl_add(gnl_scale(gradient, -0.5F), weights));
}

int main(void) {
    static const float questions[SAMPLES][INPUTS] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}}, answers[SAMPLES] = {0, 1, 1, 0};
    float start[HIDDEN][INPUTS], guesses[SAMPLES];
    for (int i = 0; i < HIDDEN * INPUTS; i++)
        start[i / INPUTS][i % INPUTS] = (float)(i * 7 % 11 - 5) / 4;

    gnl_error error;
    gnl_device *device = gnl_device_open(NULL, &error);
    gnl_graph *graph = device ? gnl_graph_create(device, NULL, &error) : NULL;
    gnl_tensor *x = gnl_input(graph, GNL_F32, GNL_SHAPE(INPUTS, SAMPLES));
    gnl_tensor *wanted = gnl_input(graph, GNL_F32, GNL_SHAPE(1, SAMPLES));
    gnl_tensor *first = gnl_input(graph, GNL_F32, GNL_SHAPE(INPUTS, HIDDEN));
    gnl_tensor *bias = gnl_input(graph, GNL_F32, GNL_SHAPE(HIDDEN));
    gnl_tensor *second = gnl_input(graph, GNL_F32, GNL_SHAPE(HIDDEN));

    gnl_tensor *hidden = gnl_tanh(gnl_add(gnl_linear(first, x), bias));
    gnl_tensor *y = gnl_output(gnl_sigmoid(gnl_linear(second, hidden)));

    // The gradients of the cross entropy. Copies into an input last until the next run.
    gnl_tensor *miss = gnl_sub(y, wanted);
    gnl_tensor *blame = gnl_mul(gnl_mul(gnl_affine(gnl_square(hidden), -1, 1), second), miss);
    descend(second, gnl_outer_product(hidden, miss));
    descend(first, gnl_outer_product(x, blame));
    descend(bias, gnl_sum_repeats(blame, GNL_SHAPE(HIDDEN)));

    bool ok = graph && gnl_graph_write(graph, x, questions, sizeof questions, &error) &&
              gnl_graph_write(graph, wanted, answers, sizeof answers, &error) &&
              gnl_graph_write(graph, first, start, sizeof start, &error);
    for (int step = 0; ok && step < STEPS; step++)
        ok = gnl_graph_run(graph, &error);
    ok = ok && gnl_graph_read(graph, y, guesses, sizeof guesses, &error);
    for (int i = 0; ok && i < SAMPLES; i++)
        printf("%g %g %.3f\n", questions[i][0], questions[i][1], guesses[i]);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    gnl_graph_free(graph);
    gnl_device_close(device);
    return ok ? 0 : 1;
}
