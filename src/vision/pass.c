// Sizes a pass, and gives it its views.
#include "vision/pass.h"

#include "base/half.h"
#include "base/numbers.h"

#include <stdlib.h>

enum {
    LEAST_ROWS = 16,
    LEAST_SLICE_ROWS = 4, // which keeps every slice aligned
    // However slow the device, slices get no smaller and no more than this.
    FEWEST_SLICE_PATCHES = 256,
    MOST_SLICES = 64,
    DISCRETE_BATCH_PATCHES = 8192,
    OTHER_BATCH_PATCHES = 1024,
};

uint32_t vision_batch_rows(const vision_encoder *e) {
    uint32_t patches = e->declared.caps.kind == GPU_DISCRETE ? DISCRETE_BATCH_PATCHES : OTHER_BATCH_PATCHES;
    return MIN(power_of_two_above(patches / vision_patches_per_row(e) + 1) / 2, e->info.most_rows);
}

static uint32_t choose_slice_rows(const vision_pass *pass) {
    const vision_encoder *e = pass->encoder;
    const gpu_caps *caps = &e->declared.caps;
    uint64_t patches = vision_patches_per_row(e), heads = (uint64_t)e->attention.heads * vision_stored_head_size(e);
    // Of attention, and of a layer's largest product.
    double row_cost =
        2.0 * (double)patches * (double)MAX(heads * pass->capacity * patches, (uint64_t)e->width * e->declared.widest);
    double budget = replay_budget(pass->device) * (gpu_uses_tensor_cores(caps) ? TENSOR_CORE_GAIN : 1);
    uint64_t row_bytes = MAX(patches * MAX(e->declared.widest, heads), vision_row_width(e)) * sizeof(float);
    uint64_t binding = MIN(caps->max_binding_bytes, caps->max_buffer_bytes) - 1024;
    uint32_t rows = pass->capacity;
    while (rows > LEAST_SLICE_ROWS &&
           (rows * row_bytes > binding || (rows * row_cost > budget && rows * patches >= 2 * FEWEST_SLICE_PATCHES &&
                                           pass->capacity / rows < MOST_SLICES)))
        rows /= 2;
    return rows;
}

static bool allocate(vision_pass *pass, gnl_error *error) {
    const vision_encoder *e = pass->encoder;
    uint64_t patches = (uint64_t)pass->capacity * vision_patches_per_row(e), head = vision_stored_head_size(e);
    const uint64_t bytes[PASS_BUFFERS] = {
        [PASS_QUERIES] = patches * e->attention.heads * head * sizeof(float),
        [PASS_KEYS] = patches * e->attention.key_heads * head * sizeof(uint16_t),
        [PASS_VALUES] = patches * e->attention.key_heads * head * sizeof(uint16_t),
        [PASS_X] = patches * e->width * sizeof(float),
        [PASS_PIXELS] = patches * vision_patch_words(e) * sizeof(uint32_t),
        [PASS_INPUTS] = patches * INPUT_FIELDS * sizeof(uint32_t),
        [PASS_OUTPUTS] = (uint64_t)pass->capacity * vision_row_width(e) * sizeof(float),
    };
    for (pass_buffer i = 0; i < PASS_BUFFERS; i++) {
        pass->buffers[i].bytes = bytes[i];
        if (bytes[i] && !(pass->buffers[i].buffer = gpu_buffer_create(pass->device, bytes[i], error)))
            return false;
    }
    pass->readback = gpu_readback_create(pass->device, bytes[PASS_OUTPUTS], error);
    return pass->readback != NULL;
}

bool vision_pass_reserve(vision_pass *pass, const vision_encoder *e, gnl_device *device, uint32_t rows,
                         gnl_error *error) {
    if (rows <= pass->capacity)
        return true;
    vision_pass_free(pass);
    // Where compiling takes longer than encoding, one size serves most pictures.
    uint32_t least = gpu_capabilities(device)->pace == GPU_DISCRETE ? vision_batch_rows(e) / 2 : 0;
    *pass = (vision_pass){
        .encoder = e, .device = device, .capacity = power_of_two_above(MAX(MAX(rows, least), LEAST_ROWS))};
    pass->slice_rows = choose_slice_rows(pass);
    if (allocate(pass, error) && vision_build_stages(pass, error))
        return true;
    vision_pass_free(pass);
    return false;
}

void vision_pass_free(vision_pass *pass) {
    if (!pass->device)
        return;
    for (size_t i = 0; i < pass->stage_count; i++)
        plan_free(pass->stages[i].plan);
    free(pass->stages);
    for (pass_buffer i = 0; i < PASS_BUFFERS; i++)
        gpu_buffer_free(pass->device, pass->buffers[i].buffer);
    gpu_readback_free(pass->device, pass->readback);
    replay_free(&pass->queue);
    *pass = (vision_pass){0};
}

// The host's copies of two of the buffers.
typedef struct staging {
    uint8_t *pixels;
    uint32_t *inputs;
    size_t field_words;
    uint32_t patches; // so far
} staging;

static void stage_patch(const vision_encoder *e, const vision_view *view, patch_place at, uint32_t range, staging *to) {
    size_t size = e->info.patch_size, line = 3 * size;
    uint8_t *pixels = to->pixels + (size_t)to->patches * vision_patch_words(e) * sizeof(uint32_t);
    for (size_t y = 0; y < size; y++)
        memcpy(pixels + y * line, view->pixels + (at.row * size + y) * view->width * 3 + at.column * line, line);
    uint32_t *inputs = to->inputs + to->patches++;
    inputs[INPUT_PLACES * to->field_words] = grid_place(at.row, at.column);
    inputs[INPUT_RANGES * to->field_words] = range;
    position_tap taps[VISION_MAX_TAPS];
    e->kind->locate(e, at, taps);
    for (size_t i = 0; i < e->tap_count; i++) {
        inputs[(INPUT_TAP_IDS + i) * to->field_words] = taps[i].id;
        inputs[(INPUT_TAP_WEIGHTS + i) * to->field_words] = float_bits(taps[i].weight);
    }
}

static void stage_view(const vision_encoder *e, const vision_view *view, staging *to) {
    uint32_t merge = e->info.merge, square = vision_patches_per_row(e);
    patch_place at = {.rows = view->height / e->info.patch_size, .columns = view->width / e->info.patch_size};
    uint32_t count = at.rows * at.columns, range = attention_range(to->patches, to->patches + count - 1);
    for (uint32_t i = 0, across = at.columns / merge; i < count; i++) {
        at.row = i / square / across * merge + i % square / merge;
        at.column = i / square % across * merge + i % merge;
        stage_patch(e, view, at, range, to);
    }
}

static bool write_views(const vision_pass *pass, const vision_view *views, size_t count, uint32_t rows,
                        gnl_error *error) {
    const vision_encoder *e = pass->encoder;
    gpu_range pixels = pass->buffers[PASS_PIXELS], inputs = pass->buffers[PASS_INPUTS];
    pixels.bytes = pixels.bytes / pass->capacity * rows;
    staging host = {calloc((size_t)pixels.bytes, 1), calloc((size_t)inputs.bytes, 1),
                    .field_words = (size_t)pass->capacity * vision_patches_per_row(e)};
    bool written = (host.pixels && host.inputs) || FAIL_MEMORY(error);
    if (written) {
        memset(host.inputs + INPUT_RANGES * host.field_words, 0xff, host.field_words * sizeof *host.inputs);
        for (size_t i = 0; i < count; i++)
            stage_view(e, &views[i], &host);
        written =
            gpu_write(pass->device, pixels, host.pixels, error) && gpu_write(pass->device, inputs, host.inputs, error);
    }
    free(host.pixels);
    free(host.inputs);
    return written;
}

bool vision_pass_queue(vision_pass *pass, const vision_view *views, size_t count, gnl_error *error) {
    const vision_encoder *e = pass->encoder;
    uint32_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += vision_rows(&e->info, views[i].width, views[i].height);
    replay_reset(&pass->queue);
    bool queued = rows && write_views(pass, views, count, rows, error);
    for (const struct pass_stage *stage = pass->stages; queued && stage < pass->stages + pass->stage_count; stage++)
        if (stage->first_row < rows)
            queued = replay_add(&pass->queue, stage->plan,
                                (rows - stage->first_row) * (stage->merged ? 1 : vision_patches_per_row(e)), error);
    pass->queue.readback = pass->readback;
    pass->queue.result = pass->buffers[PASS_OUTPUTS];
    pass->queue.result.bytes = (uint64_t)rows * vision_row_width(e) * sizeof(float);
    if (!queued)
        replay_reset(&pass->queue);
    return queued;
}
