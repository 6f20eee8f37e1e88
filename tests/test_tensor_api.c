// Graphs, transfers, shared buffers and custom ops, as a user of gunnel_tensor.h meets them.
#include "base/numbers.h"
#include "gpu/native/device.h"
#include "gpu/webgpu/device.h"
#include "support/tensor_rig.h"

#include <stdlib.h>

static const float counting[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

static void state_lasts_and_updates_in_place(void **state) {
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F32, GNL_SHAPE(3), counting);
    gnl_cast(gnl_exp(x), GNL_F16); // never used
    gnl_copy(x, gnl_add(gnl_scale(x, 2), x));
    run_graph(graph);
    uint64_t bytes = gnl_device_used_bytes(*state);
    run_graph(graph);
    assert_int_equal(gnl_device_used_bytes(*state), bytes);
    assert_int_equal(gnl_graph_dispatches(graph), 1);
    assert_values(graph, x, (float[]){9, 18, 27}, 0, 0);

    gnl_tensor *grown = gnl_output(gnl_neg(x));
    run_graph(graph);
    assert_values(graph, grown, (float[]){-27, -54, -81}, 0, 0);
    gnl_graph_free(graph);
}

static void count_shader(void *count, const char *name, const char *wgsl) {
    (void)name, (void)wgsl;
    ++*(int *)count;
}

static void shapes_can_share_a_shader(void **state) {
    (void)state;
    int shaders = 0;
    gnl_error error;
    gnl_device *device =
        gnl_device_open(&(gnl_device_desc){.on_shader = count_shader, .on_shader_user = &shaders}, &error);
    assert_ok(device, error);
    for (uint32_t first = 0; first < 3; first++) {
        gnl_graph *graph = new_graph(device, true);
        gnl_tensor *x = gnl_slice(input_of(graph, GNL_F32, GNL_SHAPE(12), counting), 0, 4 * first, 3 - first);
        gnl_tensor *y = gnl_output(gnl_scale(x, (float)first));
        run_graph(graph);
        float start = counting[(size_t)4 * first] * (float)first;
        assert_values(graph, y, (float[]){start, start + (float)first, start}, 0, 0);
        gnl_graph_free(graph);
    }
    assert_int_equal(shaders, 1);
    gnl_device_close(device);
}

static void imported_memory_outlives_its_graph(void **state) {
    gnl_graph *first = new_graph(*state, false), *second = new_graph(*state, false);
    gnl_tensor *x = input_of(first, GNL_F16, GNL_SHAPE(3, 4), counting);
    gnl_tensor *column = gnl_import(second, gnl_slice(x, 0, 1, 1)), *whole = gnl_import(second, x);
    gnl_graph_free(first);
    gnl_copy(column, gnl_neg(column));
    run_graph(second);
    assert_values(second, whole, (float[]){1, -2, 3, 4, -5, 6, 7, -8, 9, 10, -11, 12}, 0, 0);
    gnl_graph_free(second);
}

static void transfers_of_half_words_spare_their_neighbours(void **state) {
    gnl_error error;
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F16, GNL_SHAPE(9), counting);
    const uint16_t halves[] = {0xbc00, 0xc000, 0xc200, 0xc400};
    assert_ok(gnl_graph_write(graph, gnl_slice(x, 0, 1, 4), halves, sizeof halves, &error), error);
    assert_ok(gnl_graph_write(graph, gnl_slice(x, 0, 7, 1), halves, sizeof *halves, &error), error);
    assert_values(graph, x, (float[]){1, -1, -2, -3, -4, 6, 7, -1, 9}, 0, 0);
    assert_values(graph, gnl_slice(x, 0, 3, 2), (float[]){-3, -4}, 0, 0);
    gnl_graph_free(graph);
}

static void bad_transfers_are_refused_and_lose_nothing(void **state) {
    gnl_error error;
    float data[12];
    gnl_graph *graph = new_graph(*state, false), *other = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F32, GNL_SHAPE(3, 4), counting);
    const struct {
        gnl_graph *graph;
        gnl_tensor *tensor;
        size_t bytes;
        const char *part;
    } cases[] = {
        {graph, x, 44, "F32 [3, 4] takes 48 bytes, but got 44"},
        {graph, gnl_neg(x), 48, "gnl_output"},
        {graph, gnl_transpose(x, 0, 1), 48, "out of order"},
        {graph, NULL, 48, "NULL"},
        {other, x, 48, "another graph"},
        {NULL, x, 48, "graph is NULL"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(gnl_graph_write(cases[i].graph, cases[i].tensor, data, cases[i].bytes, &error), error,
                       GNL_ERROR_ARGUMENT, cases[i].part);
        assert_refused(gnl_graph_read(cases[i].graph, cases[i].tensor, data, cases[i].bytes, &error), error,
                       GNL_ERROR_ARGUMENT, cases[i].part);
    }
    assert_refused(gnl_graph_read(graph, gnl_weights(graph, "Q8_0", GNL_SHAPE(32)), data, 34, &error), error,
                   GNL_ERROR_ARGUMENT, "gnl_cast");
    gnl_tensor *y = gnl_output(x);
    assert_refused(gnl_graph_read(graph, y, data, 48, &error), error, GNL_ERROR_ARGUMENT, "call gnl_graph_run");
    assert_refused(gnl_graph_read(other, gnl_import(other, y), data, 48, &error), error, GNL_ERROR_ARGUMENT, "run");
    assert_ok(gnl_graph_write(graph, y, counting, 48, &error), error);
    assert_values(graph, y, counting, 0, 0);
    assert_refused(gnl_graph_create(NULL, NULL, &error), error, GNL_ERROR_ARGUMENT, "device");
    assert_values(graph, x, counting, 0, 0);
    gnl_graph_free(graph);
    gnl_graph_free(other);
}

static void bad_graphs_name_their_first_fault(void **state) {
    gnl_graph *other = new_graph(*state, false);
    gnl_tensor *foreign = gnl_input(other, GNL_F32, GNL_SHAPE(3, 4));
#define REFUSED(call, status, part)                                                                                    \
    {                                                                                                                  \
        gnl_graph *g = new_graph(*state, false);                                                                       \
        gnl_tensor *x = gnl_input(g, GNL_F32, GNL_SHAPE(3, 4)), *ids = gnl_input(g, GNL_I32, GNL_SHAPE(2));            \
        gnl_tensor *weights = gnl_weights(g, "Q5_0", GNL_SHAPE(32, 2));                                                \
        assert_true(x && ids && weights);                                                                              \
        assert_null(gnl_output(gnl_relu(call)));                                                                       \
        gnl_slice(x, 9, 0, 1);                                                                                         \
        assert_graph_refused(g, GNL_ERROR_##status, part);                                                             \
    }
    REFUSED(gnl_add(x, gnl_transpose(x, 0, 1)), ARGUMENT, "add got F32 [3, 4] and F32 [4, 3], but along axis 0")
    REFUSED(gnl_sin(ids), ARGUMENT, "sin takes floats, not I32 [2]")
    REFUSED(gnl_mul(x, weights), ARGUMENT, "not Q5_0 [32, 2]")
    REFUSED(gnl_add(x, foreign), ARGUMENT, "two graphs")
    REFUSED(gnl_copy(x, foreign), ARGUMENT, "two graphs")
    REFUSED(gnl_reshape(x, GNL_SHAPE(5, 2)), ARGUMENT, "a shape of 10 elements")
    REFUSED(gnl_permute(x, 0, 1, 1, 3), ARGUMENT, "once")
    REFUSED(gnl_view(x, 1, GNL_SHAPE(12), (uint64_t[4]){1}), ARGUMENT, "past the end")
    REFUSED(gnl_view(x, 0, GNL_SHAPE(2), (uint64_t[4]){UINT64_MAX}), ARGUMENT, "past the end")
    REFUSED(gnl_view(x, 0, GNL_SHAPE(65536, 65536), (uint64_t[4]){0}), LIMIT, "2^32")
    REFUSED(gnl_copy(gnl_view(x, 0, GNL_SHAPE(3, 4), (uint64_t[4]){1}), x), ARGUMENT, "repeats")
    REFUSED(gnl_slice(weights, 1, 0, 1), UNSUPPORTED, "no views")
    REFUSED(gnl_copy(x, ids), ARGUMENT, "the target F32 [3, 4] and the source I32 [2]")
    REFUSED(gnl_cast(x, GNL_QUANTIZED), ARGUMENT, "cast makes")
    REFUSED(gnl_repeat(x, GNL_SHAPE(3, 6)), ARGUMENT, "6 places along axis 1")
    REFUSED(gnl_sum_repeats(x, GNL_SHAPE(2)), ARGUMENT, "tiles of 2")
    REFUSED(gnl_gather_rows(x, x), ARGUMENT, "I32 ids")
    REFUSED(gnl_scatter_rows(x, x, ids), ARGUMENT, "an I32 id per row")
    REFUSED(gnl_sum_rows_by_id(x, ids, 2), ARGUMENT, "an I32 id for each")
    REFUSED(gnl_linear(weights, x), ARGUMENT, "same width")
    REFUSED(gnl_quantize_into(weights, gnl_fill(g, GNL_SHAPE(32, 2), 1)), UNSUPPORTED, "Q5_0; use Q8_0")
    REFUSED(gnl_weights(g, "Q9", GNL_SHAPE(32)), UNSUPPORTED, "no weight format Q9")
    REFUSED(gnl_weights(g, "Q4_K", GNL_SHAPE(32)), UNSUPPORTED, "multiple of 256")
    REFUSED(gnl_input(g, GNL_QUANTIZED, GNL_SHAPE(32)), ARGUMENT, "gnl_weights")
    REFUSED(gnl_input(g, GNL_F32, GNL_SHAPE(65536, 65536)), LIMIT, "2^32")
    REFUSED(gnl_import(g, gnl_neg(foreign)), ARGUMENT, "import takes")
    REFUSED(gnl_copy(x, NULL), ARGUMENT, "a NULL tensor")
    REFUSED(gnl_scatter_rows(x, x, NULL), ARGUMENT, "a NULL tensor")
    REFUSED(gnl_quantize_into(NULL, x), ARGUMENT, "a NULL tensor")
    REFUSED(gnl_arange(g, 0, 0, 1), ARGUMENT, "at least 1")
    REFUSED(gnl_softmax(x, (gnl_scores){0}), ARGUMENT, "set it to 1")
    REFUSED(gnl_copy(x, gnl_add(foreign, x)), ARGUMENT, "gnl_import")
    gnl_graph_free(other);
}

static void a_graph_outlives_its_closed_device(void **state) {
    (void)state;
    gnl_error error;
    gnl_device *device = gnl_device_open(NULL, &error);
    assert_ok(device, error);
    gnl_graph *graph = new_graph(device, false);
    gnl_device_close(device);
    gnl_tensor *y = gnl_output(gnl_arange(graph, 3, 1, 1));
    run_graph(graph);
    assert_values(graph, y, counting, 0, 0);
    gnl_graph_free(graph);
}

static void sizes_past_the_device_have_a_remedy(void **state) {
    (void)state;
    gnl_error error;
    gnl_device *device =
        gnl_device_open(&(gnl_device_desc){.limits = "maxBufferSize=64MiB,maxStorageBufferBindingSize=16MiB"}, &error);
    assert_ok(device, error);
    gnl_graph *graph = new_graph(device, false);
    assert_null(gnl_input(graph, GNL_F32, GNL_SHAPE(UINT32_MAX)));
    assert_graph_refused(graph, GNL_ERROR_MEMORY, "split the largest tensors");
    graph = new_graph(device, false);
    gnl_output(gnl_row_sum(gnl_input(graph, GNL_F32, GNL_SHAPE(5 << 20))));
    assert_graph_refused(graph, GNL_ERROR_LIMIT, "split the largest tensors");
    gnl_device_close(device);
}

static void resizing_keeps_the_axes_left_out(void **state) {
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = input_of(graph, GNL_F32, GNL_SHAPE(2, 2, 3), counting);
    gnl_tensor *y = gnl_output(gnl_resize(x, GNL_SHAPE(1, 1), GNL_FILTER_BILINEAR, false));
    run_graph(graph);
    assert_int_equal(gnl_tensor_shape(y).sizes[2], 3);
    assert_values(graph, y, (float[]){2.5F, 6.5F, 10.5F}, 0, 0);
    gnl_graph_free(graph);
}

// Tries llvmpipe too, which cuts long loops short.
static void long_sums_are_whole(void **state) {
    enum { ROWS = 70001 };
    gnl_device *gl = gnl_device_open(&(gnl_device_desc){.spec = "cpu@gl"}, NULL), *devices[] = {*state, gl};
    for (size_t i = 0; i < COUNT_OF(devices) && devices[i]; i++) {
        gnl_graph *graph = new_graph(devices[i], true);
        gnl_tensor *row = input_of(graph, GNL_F32, GNL_SHAPE(6), counting);
        gnl_tensor *rows = gnl_repeat(row, GNL_SHAPE(6, ROWS)), *planes = gnl_repeat(row, GNL_SHAPE(606, 301, 1, 3));
        gnl_tensor *by_id = gnl_output(gnl_sum_rows_by_id(rows, gnl_input(graph, GNL_I32, GNL_SHAPE(ROWS)), 1));
        gnl_tensor *down = gnl_output(gnl_sum_repeats(rows, GNL_SHAPE(6)));
        gnl_tensor *across = gnl_output(gnl_sum_repeats(planes, GNL_SHAPE(2)));
        run_graph(graph);
        gnl_error error;
        assert_ok(gnl_graph_wait(graph, &error), error);
        const float totals[] = {ROWS, 2 * ROWS, 3 * ROWS, 4 * ROWS, 5 * ROWS, 6 * ROWS};
        assert_values(graph, by_id, totals, 0, 0);
        assert_values(graph, down, totals, 0, 0);
        assert_values(graph, across, (float[]){9 * 101 * 301 * 3, 12 * 101 * 301 * 3}, 0, 0);
        gnl_graph_free(graph);
    }
    gnl_device_close(gl);
}

// ---- The program's buffers ----

// A device of wgpu-native's stands for the program's.
static int owner_open(void **state) {
    const driver *usual = driver_for_own_devices;
    driver_for_own_devices = &webgpu_driver;
    driver_for_shared_devices = &webgpu_sharing;
    int failed = tensor_device_open(state);
    driver_for_own_devices = usual;
    return failed;
}

static WGPUBuffer new_buffer(const gnl_device *owner, uint64_t bytes, WGPUBufferUsage usage) {
    return wgpuDeviceCreateBuffer(owner->handle->handle, &(WGPUBufferDescriptor){.size = bytes, .usage = usage});
}

static gnl_device *adopt(const gnl_device *owner) {
    gnl_error error;
    gnl_device *device =
        gnl_device_open(&(gnl_device_desc){.adopt = {owner->handle->handle, owner->handle->instance, NULL}}, &error);
    assert_ok(device, error);
    return device;
}

static void results_pass_between_buffers_without_a_copy(void **state) {
    const gnl_device *owner = *state;
    gnl_device *device = adopt(owner);
    gnl_error error;
    // Neither size is a multiple of 16 bytes.
    WGPUBuffer source = new_buffer(owner, 44, WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst);
    WGPUBuffer sink =
        new_buffer(owner, 20, WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst | WGPUBufferUsage_CopySrc);
    wgpuQueueWriteBuffer(owner->handle->queue, source, 0, counting, 44);

    gnl_graph *graph = new_graph(device, false);
    gnl_tensor *early = gnl_wrap(graph, GNL_F32, GNL_SHAPE(5), (gnl_wgpu_buffer){source, 20});
    gnl_tensor *late = gnl_wrap(graph, GNL_F32, GNL_SHAPE(5), (gnl_wgpu_buffer){source, 24});
    gnl_tensor *sunk = gnl_wrap(graph, GNL_F32, GNL_SHAPE(5), (gnl_wgpu_buffer){sink, 0});
    assert_int_equal(gnl_device_used_bytes(device), 0);
    wgpuBufferRelease(source);
    gnl_tensor *result = gnl_output(gnl_add(early, late));
    gnl_copy(late, early);
    gnl_tensor *shifted = gnl_output(late);
    run_graph(graph);
    assert_refused(gnl_graph_read(graph, late, (float[5]){0}, 20, &error), error, GNL_ERROR_ARGUMENT, "CopySrc");

    gnl_wgpu_buffer memory;
    assert_ok(gnl_graph_unwrap(graph, gnl_slice(result, 0, 1, 4), &memory, &error), error);
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(owner->handle->handle, NULL);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, memory.buffer, memory.offset, sink, 0, 16);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(owner->handle->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
    assert_values(graph, sunk, (float[]){15, 17, 19, 21, 0}, 0, 0);
    assert_values(graph, shifted, counting + 5, 0, 0);
    gnl_graph_free(graph);
    wgpuBufferRelease(sink);
    assert_int_equal(gnl_device_used_bytes(device), 0);
    gnl_device_close(device);
}

static void unfit_buffers_leave_the_device_usable(void **state) {
    gnl_device *device = adopt(*state);
    WGPUBuffer buffers[] = {new_buffer(*state, 64, WGPUBufferUsage_Storage),
                            new_buffer(*state, 64, WGPUBufferUsage_Vertex),
                            new_buffer(*state, 64, WGPUBufferUsage_Storage)};
    wgpuBufferDestroy(buffers[2]);
    const struct {
        gnl_wgpu_buffer memory;
        const char *part;
    } cases[] = {{{buffers[0], 52}, "ends at byte 68, but its buffer has 64"},
                 {{buffers[0], UINT64_MAX - 3}, "its buffer has 64"},
                 {{buffers[0], 2}, "multiples of 4 bytes"},
                 {{buffers[1], 0}, "Storage usage"},
                 {{buffers[2], 0}, "live"},
                 {{NULL, 0}, "NULL"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gnl_graph *graph = new_graph(device, false);
        assert_null(gnl_wrap(graph, GNL_F32, GNL_SHAPE(4), cases[i].memory));
        assert_graph_refused(graph, GNL_ERROR_ARGUMENT, cases[i].part);
    }
    void *adopted = device;
    state_lasts_and_updates_in_place(&adopted);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        wgpuBufferRelease(buffers[i]);
    gnl_device_close(device);
}

static void buffers_that_would_abort_a_submit_are_refused(void **state) {
    const gnl_device *owner = *state;
    gnl_device *device = adopt(owner);
    gnl_error error;
    WGPUBufferDescriptor mapped = {
        .size = 16, .usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc, .mappedAtCreation = true};
    gnl_wgpu_buffer memory = {wgpuDeviceCreateBuffer(owner->handle->handle, &mapped), 0};
    memcpy(wgpuBufferGetMappedRange(memory.buffer, 0, 16), counting, 16);

    gnl_graph *graph = new_graph(*state, false);
    assert_null(gnl_wrap(graph, GNL_F32, GNL_SHAPE(4), memory));
    assert_graph_refused(graph, GNL_ERROR_ARGUMENT, "`adopt`");
    graph = new_graph(*state, false);
    assert_refused(gnl_graph_unwrap(graph, gnl_input(graph, GNL_F32, GNL_SHAPE(4)), &(gnl_wgpu_buffer){0}, &error),
                   error, GNL_ERROR_ARGUMENT, "`adopt`");
    gnl_graph_free(graph);

    graph = new_graph(device, false);
    gnl_tensor *x = gnl_wrap(graph, GNL_F32, GNL_SHAPE(4), memory), *y = gnl_output(x);
    assert_refused(gnl_graph_run(graph, &error), error, GNL_ERROR_ARGUMENT, "still mapped");
    run_graph(graph);
    wgpuBufferDestroy(memory.buffer);
    assert_refused(gnl_graph_run(graph, &error), error, GNL_ERROR_ARGUMENT, "was destroyed");
    assert_refused(gnl_graph_read(graph, x, (float[4]){0}, 16, &error), error, GNL_ERROR_ARGUMENT, "was destroyed");
    assert_values(graph, y, counting, 0, 0);
    gnl_graph_free(graph);
    wgpuBufferRelease(memory.buffer);
    gnl_device_close(device);
}

// ---- Custom ops ----

static void a_custom_op_reads_any_layout_and_fuses(void **state) {
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *x = gnl_transpose(input_of(graph, GNL_F16, GNL_SHAPE(3, 4), counting), 0, 1);
    // With a byte order mark, Windows line ends, and what gunnel's own templates would expand.
    gnl_custom_desc desc = {.wgsl = "\xef\xbb\xbf// $THREADS ${1 +}\r\n/*\r\n#include absent\r\n*/\r\n"
                                    "fn element(place: vec4u) -> f32 {\r\n"
                                    "    let mirrored = vec4u(result_shape().x - 1 - place.x, place.yzw);\r\n"
                                    "    return x_at (mirrored) + by_at(vec4u()) + 0.5;\r\n"
                                    "} // no line end",
                            .inputs = {{"x", x}, {"by", input_of(graph, GNL_I32, GNL_SHAPE(1), (float[]){100})}}};
    gnl_tensor *y = gnl_output(gnl_affine(gnl_custom(graph, &desc), 1, -0.5F));
    run_graph(graph);
    assert_int_equal(gnl_graph_dispatches(graph), 1);
    desc.type = GNL_I32;
    gnl_tensor *whole = gnl_output(gnl_custom(graph, &desc));
    run_graph(graph);
    const float expected[] = {110, 107, 104, 101, 111, 108, 105, 102, 112, 109, 106, 103};
    assert_values(graph, y, expected, 0, 0);
    assert_values(graph, whole, expected, 0, 0);
    gnl_graph_free(graph);
}

static void a_custom_op_has_any_number_of_workgroups(void **state) {
    enum { GROUPS = 70001 };
    static float expected[GROUPS];
    for (uint32_t i = 0; i < GROUPS; i++)
        expected[i] = (float)(4 * (i % 100) + 6);
    gnl_graph *graph = new_graph(*state, false);
    gnl_tensor *sums = gnl_output(gnl_custom(
        graph,
        &(gnl_custom_desc){.wgsl = "var<workgroup> part: array<f32, 4>;\n"
                                   "fn work(group: u32, thread: u32) {\n"
                                   "    part[thread] = f32(group % 100 + thread);\n"
                                   "    workgroupBarrier();\n"
                                   "    if (thread == 0 && group < result_shape().x) {\n"
                                   "        result_put(vec4u(group, 0, 0, 0), part[0] + part[1] + part[2] + part[3]);\n"
                                   "    }\n"
                                   "}\n",
                           .shape = {{GROUPS}},
                           .type = GNL_F16,
                           .workgroups = GROUPS,
                           .threads = 4}));
    run_graph(graph);
    assert_values(graph, sums, expected, 0, 0);
    gnl_graph_free(graph);
}

static void assert_op_refused(gnl_device *device, gnl_custom_desc desc, gnl_status status, const char *part) {
    gnl_graph *graph = new_graph(device, false);
    desc.name = "mine";
    desc.inputs[0] = (struct gnl_custom_input){"x", gnl_input(graph, GNL_F32, GNL_SHAPE(4))};
    gnl_output(gnl_custom(graph, &desc));
    assert_graph_refused(graph, status, part);
}

#define ELEMENT "fn element(place: vec4u) -> f32 {\n"

static void bad_wgsl_is_reported_by_line(void **state) {
    static const char *const cases[][2] = {
        {"\n// a comment\n" ELEMENT "    return y_at(place);\n}", "the op mine, line 4, column 12: "},
        {"\r\n" ELEMENT "    return 1.0\r\n}\r\n", "line 4, column 1: "},
        {ELEMENT "    let n: u32 = 1.5;\n    return 0;\n}", "line 2, "},
        {ELEMENT "    return x_at(1.0);\n}", "line 2, "},
        {ELEMENT "    return place;\n}", "\xe2\x94\x82 return place;"},
        {ELEMENT "    return 1;\n", "past its last line"},
        {"", "defines `element`"},
        {ELEMENT "    let n = 2;\n    let a = 1.5f;\n    return a * place.x;\n}", "the op mine, line 4"},
        {ELEMENT "    let a = 1.5f;\n    return a * place.x + 2\n    + 1;\n}", "the op mine, line 3"},
        {"fn run() {}\n" ELEMENT "return 1; }", "line 1, column 4: redefinition of `run` (the op or gunnel's"},
        {"\n@group(0) @binding(0) var<storage> own: f32;\n" ELEMENT "return own; }", "line 2: gunnel declares"},
        {"// @group\n@compute @workgroup_size(1) fn main() {}", "line 2: gunnel adds the entry point"},
        {ELEMENT "return 1; } /* */\n/* /* */", "line 3: this comment never ends"},
        {"enable f16;\n" ELEMENT "return f32(f16(x_at(place))); }", "the op mine"},
        {ELEMENT "return 1; } // caf\xe9", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_op_refused(*state, (gnl_custom_desc){.wgsl = cases[i][0]}, GNL_ERROR_ARGUMENT, cases[i][1]);
    const char *fine = ELEMENT "return 1; }";
    assert_op_refused(*state, (gnl_custom_desc){0}, GNL_ERROR_ARGUMENT, "needs its WGSL");
    assert_op_refused(*state, (gnl_custom_desc){.wgsl = fine, .inputs[1].name = "x"}, GNL_ERROR_ARGUMENT, "of its own");
    assert_op_refused(*state, (gnl_custom_desc){.wgsl = fine, .inputs[1].name = "a b"}, GNL_ERROR_ARGUMENT, "a letter");
    assert_op_refused(*state, (gnl_custom_desc){.wgsl = fine, .inputs[1].name = "y"}, GNL_ERROR_ARGUMENT,
                      "y of the op");
    assert_op_refused(*state, (gnl_custom_desc){.wgsl = fine, .threads = 1 << 20}, GNL_ERROR_LIMIT, "threads");
    state_lasts_and_updates_in_place(state);
}

static void assert_repetition(gnl_device *device, const char *start, const char *piece, int count, const char *end,
                              const char *refusal) {
    text wgsl = {0};
    text_printf(&wgsl, ELEMENT "let a = x_at(place);\n%s", start);
    for (int i = 0; i < count; i++)
        text_add(&wgsl, piece);
    text_printf(&wgsl, "%s;\n}", end);
    gnl_graph *graph = new_graph(device, false);
    gnl_custom_desc desc = {.wgsl = wgsl.data, .inputs = {{"x", input_of(graph, GNL_F32, GNL_SHAPE(1), counting)}}};
    gnl_tensor *y = gnl_output(gnl_custom(graph, &desc));
    text_free(&wgsl);
    if (refusal) {
        assert_graph_refused(graph, GNL_ERROR_ARGUMENT, refusal);
        return;
    }
    run_graph(graph);
    assert_values(graph, y, counting, 0, 0);
    gnl_graph_free(graph);
}

static void generated_wgsl_cannot_overflow_the_compiler(void **state) {
    assert_repetition(*state, "return a", "*a", 30000, "", "256 operators");
    assert_repetition(*state, "return vec2f(a)", ".xy", 20000, ".x", "256 operators");
    assert_repetition(*state, "return a", "*min(a,a)", 7000, "", "256 operators");
    assert_repetition(*state, "return ", "(", 100, "a", "nested brackets");
    assert_repetition(*state, "return ", "!", 60000, "a", "256 operators");
    assert_repetition(*state, "return f32(", "~", 60000, "i32(a))", "256 operators");
    assert_repetition(*state, "", "{", 60000, "return a", "nesting");
    assert_repetition(*state, "if a > 1 {}", "else if a > 1 {}", 4000, "return a", "`else if`");
    assert_repetition(*state, "if a > 1 {}", "else if a > 1 {}", 250, "return a", NULL);
    assert_repetition(*state, "return a", " ", 70000, "", "65,536 bytes");
    assert_repetition(*state, "return a", "*a", 250, "", NULL);
    assert_repetition(*state, "return array(", "-1.5, ", 1000, "a)[1000]", NULL);
    assert_repetition(*state, "/* /* */", "(-", 1000, "*/ return a", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_lasts_and_updates_in_place),
        cmocka_unit_test(shapes_can_share_a_shader),
        cmocka_unit_test(imported_memory_outlives_its_graph),
        cmocka_unit_test(transfers_of_half_words_spare_their_neighbours),
        cmocka_unit_test(bad_transfers_are_refused_and_lose_nothing),
        cmocka_unit_test(bad_graphs_name_their_first_fault),
        cmocka_unit_test(a_graph_outlives_its_closed_device),
        cmocka_unit_test(sizes_past_the_device_have_a_remedy),
        cmocka_unit_test(resizing_keeps_the_axes_left_out),
        cmocka_unit_test(long_sums_are_whole),
        cmocka_unit_test(a_custom_op_reads_any_layout_and_fuses),
        cmocka_unit_test(a_custom_op_has_any_number_of_workgroups),
        cmocka_unit_test(bad_wgsl_is_reported_by_line),
        cmocka_unit_test(generated_wgsl_cannot_overflow_the_compiler),
    };
    const struct CMUnitTest sharing[] = {
        cmocka_unit_test(bad_wgsl_is_reported_by_line), // its compiler words them differently
        cmocka_unit_test(results_pass_between_buffers_without_a_copy),
        cmocka_unit_test(unfit_buffers_leave_the_device_usable),
        cmocka_unit_test(buffers_that_would_abort_a_submit_are_refused),
    };
    return cmocka_run_group_tests(tests, tensor_device_open, tensor_device_close) +
           cmocka_run_group_tests(sharing, owner_open, tensor_device_close);
}
