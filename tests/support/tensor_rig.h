// Shorthand for tests of gunnel_tensor.h. Any failure fails the running test.
#pragma once

#include "gunnel_tensor.h"
#include "support/gpu_rig.h"

// A group's setup and teardown. Its state is a device without shader-f16, which must end with no memory in use.
int tensor_device_open(void **state);
int tensor_device_close(void **state);

gnl_graph *new_graph(gnl_device *device, bool share_shaders);
size_t elements_of(gnl_shape shape);
// The value that the type stores in place of `value`.
float rounded_to(gnl_type type, float value);
gnl_tensor *input_of(gnl_graph *graph, gnl_type type, gnl_shape shape, const float *values);
void run_graph(gnl_graph *graph);
// The caller frees the result.
float *read_floats(gnl_graph *graph, const gnl_tensor *tensor);
// Each value is within `tolerance` times the larger of its own size and `floor`.
void assert_values(gnl_graph *graph, const gnl_tensor *tensor, const float *expected, double tolerance, double floor);
// The graph fails to compile with a message that holds `part`, and is freed.
void assert_graph_refused(gnl_graph *graph, gnl_status status, const char *part);
