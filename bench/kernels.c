// Times each stage of a decoder layer on its own, at real sizes. docs/tuning.md says how to run it.
#include "base/numbers.h"
#include "tune/trial.h"

#include <stdio.h>
#include <stdlib.h>

#define SAMPLE_SECONDS 0.005

enum { SAMPLES = 3, DEPTH = 512, MAX_TOKENS = 4096 };

static const struct {
    const char *name;
    layer_shape shape;
} layers[] = {
    {"7b", {NULL, 4096, 11008, 32, 32, 128, 0, 0}},    {"8b", {NULL, 4096, 14336, 32, 8, 128, 0, 0}},
    {"1b", {NULL, 2048, 5632, 32, 4, 64, 0, 0}},       {"30b-a3b", {NULL, 2048, 768, 32, 4, 128, 128, 8}},
    {"20b-a4b", {NULL, 2880, 2880, 64, 8, 64, 32, 4}}, {"tiny", {NULL, 256, 512, 4, 2, 64, 0, 0}},
};

static int print_usage(void) {
    fputs("Usage: bench_kernels LAYER FORMAT TOKENS[,TOKENS...] [LIMITS]\nLAYER is one of", stderr);
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        fprintf(stderr, " %s", layers[i].name);
    fputs(". FORMAT, such as Q4_K, must have blocks that divide its sizes.\nLIMITS is as for gunnel's --limit. "
          "GUNNEL_DEVICE and GUNNEL_TUNING apply.\n",
          stderr);
    return 2;
}

static void print_kernels(const trial *t) {
    size_t count = (t->queue.count - t->first_timed) / t->repeats;
    for (size_t i = 0; i < count; i++)
        printf("%s%s", i ? ", " : "", t->queue.notes[t->first_timed + i].step->label);
    putchar('\n');
}

static bool time_stage(random_layer *layer, layer_stage stage, uint32_t tokens, gnl_error *error) {
    trial t;
    trial_begin(&t, layer, gpu_capabilities(layer->device), stage, (layer_load){tokens, DEPTH});
    double best = 1e30;
    for (int i = 0; i < SAMPLES && check_is_fine(&t.run); i++) {
        double seconds = trial_time(&t, SAMPLE_SECONDS);
        best = MIN(best, seconds);
    }
    bool fine = check_is_fine(&t.run);
    if (fine) {
        printf("%6u  %-12s %10.1f %8.0f %9.0f  ", tokens, stage_names[stage], best * 1e6, t.bytes / best * 1e-9,
               t.operations / best * 1e-9);
        print_kernels(&t);
        fflush(stdout);
    }
    *error = t.run.graph.error;
    trial_end(&t);
    return fine;
}

static bool time_layer(random_layer *layer, const char *counts, gnl_error *error) {
    printf("%6s  %-12s %10s %8s %9s  %s\n", "tokens", "stage", "us", "GB/s", "Gop/s", "kernels");
    for (char *end = NULL; *counts; counts = end + (*end == ',')) {
        unsigned long tokens = strtoul(counts, &end, 10);
        if (tokens == 0 || tokens > MAX_TOKENS)
            return FAIL(error, GNL_ERROR_ARGUMENT, "TOKENS are numbers from 1 to %d", MAX_TOKENS);
        for (layer_stage stage = 0; stage < STAGE_COUNT; stage++)
            if (layer_has(&layer->shape, stage) && !time_stage(layer, stage, (uint32_t)tokens, error))
                return false;
    }
    return true;
}

int main(int count, char **words) {
    random_layer layer = {0};
    for (size_t i = 0; (count == 4 || count == 5) && i < COUNT_OF(layers); i++) {
        if (strcmp(words[1], layers[i].name) == 0) {
            layer.shape = layers[i].shape;
            layer.shape.format = quant_find(words[2]);
        }
    }
    if (!layer.shape.format || (layer.shape.width | layer.shape.hidden) % layer.shape.format->block_values)
        return print_usage();
    gnl_error error = {0};
    layer.device = gnl_device_open(&(gnl_device_desc){.limits = words[4]}, &error);
    bool done = layer.device && time_layer(&layer, words[3], &error);
    if (!done)
        fprintf(stderr, "bench_kernels: %s\n", error.message);
    if (layer.device)
        random_layer_free(&layer);
    gnl_device_close(layer.device);
    return !done;
}
