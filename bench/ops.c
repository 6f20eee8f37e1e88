// Times the products, convolutions and attention of the tensor API at real sizes, with and without `half_precision`,
// and compares their results. Shaders are shared, as in the ggml plug-in. docs/tensor-ops.md says how to run it.
#include "base/half.h"
#include "base/numbers.h"
#include "gunnel_tensor.h"
#include "platform/platform.h"

#include <stdio.h>
#include <stdlib.h>

#define SAMPLE_SECONDS 0.05
#define TOLERANCE 2e-3 // of the largest result

enum { SAMPLES = 5 }; // of which the best counts

typedef enum job_kind { PRODUCT, CONVOLUTION, ATTENTION, CAUSAL_ATTENTION } job_kind;

typedef struct job {
    const char *name;
    job_kind kind;
    gnl_shape halves, floats; // the left matrices, filters or keys; the right matrices, image or queries
} job;

static const job jobs[] = {
    {"product 4096", PRODUCT, {{4096, 4096, 1, 1}}, {{4096, 4096, 1, 1}}},
    {"scores, whisper", PRODUCT, {{64, 1500, 20, 1}}, {{64, 1500, 20, 1}}},
    {"values, whisper", PRODUCT, {{1500, 64, 20, 1}}, {{1500, 1500, 20, 1}}},
    {"conv, UNet 64", CONVOLUTION, {{3, 3, 320, 320}}, {{64, 64, 320, 2}}},
    {"conv, UNet 16", CONVOLUTION, {{3, 3, 1280, 1280}}, {{16, 16, 1280, 2}}},
    {"conv, VAE 256", CONVOLUTION, {{3, 3, 256, 256}}, {{256, 256, 256, 1}}},
    {"attention, UNet", ATTENTION, {{40, 4096, 8, 2}}, {{40, 4096, 8, 2}}},
    {"attention, 8B", CAUSAL_ATTENTION, {{128, 4096, 8, 1}}, {{128, 512, 32, 1}}},
    {"one query, 256", CAUSAL_ATTENTION, {{128, 256, 8, 1}}, {{128, 1, 32, 1}}},
    {"one query, 8192", CAUSAL_ATTENTION, {{128, 8192, 8, 1}}, {{128, 1, 32, 1}}},
};

static size_t count_elements(gnl_shape shape) {
    return (size_t)shape.sizes[0] * shape.sizes[1] * shape.sizes[2] * shape.sizes[3];
}

typedef float filler(size_t index, gnl_shape shape);

static float noise(size_t index, gnl_shape shape) {
    uint64_t bits = (index + shape.sizes[1]) * 0x9e3779b97f4a7c15;
    return (float)((bits ^ bits >> 29) * 0xbf58476d1ce4e5b9 >> 40) * 0x1p-23F - 1;
}

static float causal_mask(size_t index, gnl_shape shape) {
    return index % shape.sizes[0] + shape.sizes[1] <= index / shape.sizes[0] + shape.sizes[0] ? 0 : -INFINITY;
}

static gnl_tensor *filled_input(gnl_graph *graph, gnl_type type, gnl_shape shape, filler *fill) {
    gnl_tensor *tensor = gnl_input(graph, type, shape);
    void *values = calloc(count_elements(shape), sizeof(float));
    for (size_t i = 0; values && i < count_elements(shape); i++) {
        if (type == GNL_F16)
            ((uint16_t *)values)[i] = half_from_float(fill(i, shape));
        else
            ((float *)values)[i] = fill(i, shape);
    }
    bool written = tensor && values && gnl_graph_write(graph, tensor, values, gnl_tensor_bytes(tensor), NULL);
    free(values);
    return written ? tensor : NULL;
}

static gnl_tensor *build(gnl_graph *graph, const job *j) {
    gnl_tensor *halves = filled_input(graph, GNL_F16, j->halves, noise);
    gnl_tensor *floats = filled_input(graph, GNL_F32, j->floats, noise);
    if (j->kind == PRODUCT)
        return gnl_batched_matmul(halves, floats);
    if (j->kind == CONVOLUTION)
        return gnl_conv(halves, floats, (gnl_window){.axes = 2, .padding = {1, 1}});
    gnl_scores scores = {.scale = 0.3F};
    if (j->kind == CAUSAL_ATTENTION)
        scores.mask =
            filled_input(graph, GNL_F16, GNL_SHAPE(j->halves.sizes[1], j->floats.sizes[1], 1, 1), causal_mask);
    return gnl_attend(floats, halves, halves, scores);
}

// Masked scores count too.
static double count_operations(const job *j) {
    const uint32_t *size = j->halves.sizes;
    double products = j->kind == PRODUCT ? 1 : 2; // attention has one for scores and one for values
    double uses = j->kind == CONVOLUTION ? size[0] * size[1] * size[3] : products * size[1];
    return 2 * uses * (double)count_elements(j->floats);
}

typedef struct outcome {
    double seconds;
    float *values;
    size_t count;
} outcome;

static bool time_runs(gnl_graph *graph, unsigned runs, double *seconds, gnl_error *error) {
    double start = platform_seconds();
    for (unsigned i = 0; i < runs; i++)
        if (!gnl_graph_run(graph, error))
            return false;
    bool done = gnl_graph_wait(graph, error);
    *seconds = (platform_seconds() - start) / runs;
    return done;
}

static bool measure(gnl_device *device, const job *j, bool half_precision, outcome *out, gnl_error *error) {
    gnl_graph *graph = gnl_graph_create(device, &(gnl_graph_desc){true, half_precision}, error);
    if (!graph)
        return false;
    gnl_tensor *result = gnl_output(build(graph, j));
    // The first run compiles, and the second tells how many fill a sample. An idle GPU's clock takes several to rise.
    bool fine = time_runs(graph, 1, &out->seconds, error) && result && time_runs(graph, 1, &out->seconds, error);
    for (int sample = 0; fine && sample < SAMPLES; sample++) {
        double seconds = 0;
        fine = time_runs(graph, 1 + (unsigned)(SAMPLE_SECONDS / out->seconds), &seconds, error);
        out->seconds = fmin(out->seconds, seconds);
    }
    if (fine) {
        out->count = count_elements(gnl_tensor_shape(result));
        out->values = calloc(out->count, sizeof(float));
        fine = out->values && gnl_graph_read(graph, result, out->values, gnl_tensor_bytes(result), error);
    }
    gnl_graph_free(graph);
    return fine;
}

static double difference(const outcome *got, const outcome *expected) {
    double largest = 0, worst = 0;
    for (size_t i = 0; i < expected->count; i++) {
        double apart = fabsf(got->values[i] - expected->values[i]);
        largest = fmax(largest, fabsf(expected->values[i]));
        worst = isnan(apart) ? INFINITY : fmax(worst, apart);
    }
    return worst / largest;
}

static bool run_job(gnl_device *device, const job *j) {
    gnl_error error = {.message = "out of memory"};
    outcome single = {0}, half = {0};
    bool fine = measure(device, j, false, &single, &error) && measure(device, j, true, &half, &error);
    if (fine) {
        double apart = difference(&half, &single), work = count_operations(j) * 1e-12;
        fine = apart <= TOLERANCE;
        printf("%-18s %12.2f %12.2f %11.1e%s\n", j->name, work / single.seconds, work / half.seconds, apart,
               fine ? "" : "  WRONG");
        fflush(stdout);
    } else {
        fprintf(stderr, "%s: %s\n", j->name, error.message);
    }
    free(single.values);
    free(half.values);
    return fine;
}

int main(int count, char **arguments) {
    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = count > 1 ? arguments[1] : NULL}, &error);
    if (!device) {
        fprintf(stderr, "%s\nUsage: bench_ops [LIMITS [PART OF A JOB'S NAME]]\n", error.message);
        return 1;
    }
    printf("%-18s %12s %12s %11s\n", "TFLOP/s", "F32", "half", "difference");
    bool fine = true;
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        if (count < 3 || strstr(jobs[i].name, arguments[2]))
            fine &= run_job(device, &jobs[i]);
    gnl_device_close(device);
    return !fine;
}
