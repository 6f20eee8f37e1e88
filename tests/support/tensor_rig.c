#include "support/tensor_rig.h"

#include "base/half.h"
#include "base/numbers.h"

#include <stdlib.h>

int tensor_device_open(void **state) {
    gnl_error error;
    *state = gnl_device_open(&(gnl_device_desc){.limits = "shader-f16=0,maxStorageBuffersPerShaderStage=8"}, &error);
    if (!*state)
        print_error("%s\n", error.message);
    return !*state;
}

int tensor_device_close(void **state) {
    bool leaked = gnl_device_used_bytes(*state) != 0;
    gnl_device_close(*state);
    return leaked;
}

gnl_graph *new_graph(gnl_device *device, bool share_shaders) {
    gnl_error error;
    gnl_graph *graph = gnl_graph_create(device, &(gnl_graph_desc){.share_shaders = share_shaders}, &error);
    assert_ok(graph, error);
    return graph;
}

size_t elements_of(gnl_shape shape) {
    size_t count = 1;
    for (int axis = 0; axis < 4; axis++)
        count *= MAX(shape.sizes[axis], 1);
    return count;
}

static uint32_t encode(gnl_type type, float value) {
    if (type == GNL_F16)
        return half_from_float(value);
    if (type == GNL_I32)
        return (uint32_t)(int32_t)value;
    if (type == GNL_F32)
        return float_bits(value);
    int exponent;
    float fraction = frexpf(value, &exponent);
    return float_bits(ldexpf(rintf(fraction * 256), exponent - 8)) >> 16;
}

static float decode(gnl_type type, uint32_t bits) {
    if (type == GNL_F16)
        return half_to_float((uint16_t)bits);
    if (type == GNL_I32)
        return (float)(int32_t)bits;
    return float_from_bits(type == GNL_BF16 ? bits << 16 : bits);
}

float rounded_to(gnl_type type, float value) {
    return decode(type, encode(type, value));
}

gnl_tensor *input_of(gnl_graph *graph, gnl_type type, gnl_shape shape, const float *values) {
    gnl_tensor *tensor = gnl_input(graph, type, shape);
    size_t count = elements_of(shape), size = type == GNL_F16 || type == GNL_BF16 ? 2 : 4;
    uint8_t *bytes = malloc(count * size);
    assert_non_null(bytes);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * size, &(uint32_t){encode(type, values[i])}, size);
    gnl_error error;
    assert_ok(gnl_graph_write(graph, tensor, bytes, count * size, &error), error);
    free(bytes);
    return tensor;
}

void run_graph(gnl_graph *graph) {
    gnl_error error;
    assert_ok(gnl_graph_run(graph, &error), error);
}

float *read_floats(gnl_graph *graph, const gnl_tensor *tensor) {
    size_t count = elements_of(gnl_tensor_shape(tensor)), size = (size_t)gnl_tensor_bytes(tensor) / count;
    float *values = calloc(count, sizeof *values);
    uint8_t *bytes = calloc(count, size);
    gnl_error error;
    assert_true(values && bytes);
    assert_ok(gnl_graph_read(graph, tensor, bytes, count * size, &error), error);
    for (size_t i = 0; values && bytes && i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, bytes + i * size, size);
        values[i] = decode(gnl_tensor_type(tensor), bits);
    }
    free(bytes);
    return values;
}

void assert_values(gnl_graph *graph, const gnl_tensor *tensor, const float *expected, double tolerance, double floor) {
    float *got = read_floats(graph, tensor);
    for (size_t i = 0, count = elements_of(gnl_tensor_shape(tensor)); i < count; i++) {
        bool same = got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]));
        double allowed = isfinite(expected[i]) ? tolerance * fmax(fabsf(expected[i]), floor) : 0;
        if (!same && !(fabs((double)got[i] - expected[i]) <= allowed))
            fail_msg("element %zu is %.9g, but should be %.9g", i, got[i], expected[i]);
    }
    free(got);
}

void assert_graph_refused(gnl_graph *graph, gnl_status status, const char *part) {
    gnl_error error;
    assert_refused(gnl_graph_compile(graph, &error), error, status, part);
    gnl_graph_free(graph);
}
