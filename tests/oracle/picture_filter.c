// Runs prompts with views of pictures through the scheduler, and writes the logits of their greedy replies as floats.
//
//     {"model", "mmproj", "limits", "quant", "context", "batch", "parallel", "reply": tokens,
//      "rounds": [[{"tokens": [...], "views": [{"first", "width", "height", "path": of RGB bytes}]}]]}
//
// The prompts of a round run side by side.
#include "native/vision_load.h"
#include "native/wait.h"
#include "platform/platform.h"
#include "session/scheduler.h"

#include <jansson.h>
#include <stdlib.h>

typedef struct prompt {
    sequence *running;
    float *logits;
    uint32_t written;
} prompt;

static gnl_error error;
static arena memory;

static void require(bool holds) {
    if (holds)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static uint32_t number(const json_t *object, const char *key) {
    return (uint32_t)json_integer_value(json_object_get(object, key));
}

static const char *string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static encoded_span read_view(const gnl_model *model, const json_t *view) {
    const vision_info *info = model_vision(model, &error);
    uint32_t width = number(view, "width"), height = number(view, "height");
    uint8_t *pixels = arena_alloc(&memory, (size_t)width * height, 3);
    FILE *file = fopen(string(view, "path"), "rb");
    require(info && pixels && file && fread(pixels, 3, (size_t)width * height, file) == (size_t)width * height);
    fclose(file);
    return span_of_view(number(view, "first"), vision_rows(info, width, height), pixels, width, height);
}

static sequence *begin(scheduler *s, const gnl_model *model, const json_t *job, uint32_t reply) {
    const json_t *ids = json_object_get(job, "tokens"), *views = json_object_get(job, "views");
    int32_t *tokens = arena_alloc(&memory, json_array_size(ids), sizeof *tokens);
    encoded_span *spans = arena_alloc(&memory, json_array_size(views), sizeof *spans);
    require(tokens && spans);
    for (size_t i = 0; i < json_array_size(ids); i++)
        tokens[i] = (int32_t)json_integer_value(json_array_get(ids, i));
    for (size_t i = 0; i < json_array_size(views); i++)
        spans[i] = read_view(model, json_array_get(views, i));
    const sequence_desc desc = {
        tokens, json_array_size(ids), spans, json_array_size(views), .max_tokens = reply, .wants_logits = true};
    sequence *running = sequence_create(s, &desc, &error);
    require(running);
    return running;
}

static void take(prompt *p, size_t vocabulary) {
    sampled_token next;
    bool ready = false;
    require(!p->running || sequence_take(p->running, &next, &ready, &error));
    if (!ready)
        return;
    memcpy(p->logits + p->written++ * vocabulary, next.logits, vocabulary * sizeof(float));
    if (next.last) {
        sequence_free(p->running);
        p->running = NULL;
    }
}

static void run_round(scheduler *s, const gnl_model *model, const json_t *jobs, uint32_t reply) {
    size_t count = json_array_size(jobs), vocabulary = model->info.vocabulary;
    prompt *prompts = arena_alloc(&memory, count, sizeof *prompts);
    float *logits = arena_alloc(&memory, count * reply * vocabulary, sizeof *logits);
    require(prompts && logits);
    for (size_t i = 0; i < count; i++)
        prompts[i] = (prompt){begin(s, model, json_array_get(jobs, i), reply), logits + i * reply * vocabulary, 0};
    for (bool busy = true; busy; platform_sleep(0.001)) {
        require(scheduler_collect(s, &error));
        busy = false;
        for (prompt *p = prompts; p < prompts + count; p++) {
            take(p, vocabulary);
            busy |= p->running != NULL;
        }
        require(scheduler_feed(s, &error));
    }
    fwrite(logits, sizeof *logits, count * reply * vocabulary, stdout);
}

int main(void) {
    json_t *job = json_loadf(stdin, 0, NULL);
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.limits = string(job, "limits")}, &error);
    require(device);
    const gnl_model_desc desc = {.path = string(job, "model"),
                                 .quant = string(job, "quant"),
                                 .no_tokenizer = true,
                                 .mmproj = string(job, "mmproj")};
    gnl_model *model = gnl_model_load(device, &desc, &error);
    require(model && (!string(job, "mmproj") || model_load_vision(model, string(job, "mmproj"), &error)));
    const scheduler_desc sizes = {number(job, "context"), number(job, "batch"), .parallel = number(job, "parallel")};
    scheduler *s = scheduler_create(model, &sizes, &error);
    require(s);
    const json_t *rounds = json_object_get(job, "rounds");
    for (size_t i = 0; i < json_array_size(rounds); i++)
        run_round(s, model, json_array_get(rounds, i), number(job, "reply"));
    scheduler_free(s);
    gnl_model_free(model);
    gnl_device_close(device);
    arena_free(&memory);
    json_decref(job);
    return 0;
}
