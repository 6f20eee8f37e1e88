// Finds the edges of an F16 image with an operation written in WGSL. The GPU need not have shader-f16.
#include <gunnel_tensor.h>
#include <stdio.h>

enum { WIDTH = 8, HEIGHT = 6 };

static const char edges_wgsl[] =
    "fn pixel(place: vec4u, dx: i32, dy: i32) -> f32 {\n"
    "    let last = vec4i(image_shape()) - 1;\n"
    "    return image_at(vec4u(clamp(vec4i(place) + vec4i(dx, dy, 0, 0), vec4i(), last)));\n"
    "}\n"
    "\n"
    "fn element(place: vec4u) -> f32 {\n"
    "    let across = pixel(place, 1, 0) - pixel(place, -1, 0);\n"
    "    let down = pixel(place, 0, 1) - pixel(place, 0, -1);\n"
    "    return length(vec2f(across, down));\n"
    "}\n";

int main(void) {
    const uint16_t one = 0x3c00;
    uint16_t pixels[HEIGHT][WIDTH] = {[2] = {0, 0, one, one, one, one}, [3] = {0, 0, one, one, one, one}};
    float slopes[HEIGHT][WIDTH];

    gnl_error error;
    gnl_device *device = gnl_device_open(NULL, &error);
    gnl_graph *graph = device ? gnl_graph_create(device, NULL, &error) : NULL;
    gnl_tensor *image = gnl_input(graph, GNL_F16, GNL_SHAPE(WIDTH, HEIGHT));
    gnl_tensor *edges =
        gnl_custom(graph, &(gnl_custom_desc){.name = "edges", .wgsl = edges_wgsl, .inputs = {{"image", image}}});
    gnl_tensor *result = gnl_output(gnl_scale(edges, 0.5F)); // both join the op's shader

    bool ok = graph && gnl_graph_write(graph, image, pixels, sizeof pixels, &error) && gnl_graph_run(graph, &error) &&
              gnl_graph_read(graph, result, slopes, sizeof slopes, &error);
    for (int i = 0; ok && i < HEIGHT * WIDTH; i++)
        printf("%.2f%c", slopes[i / WIDTH][i % WIDTH], i % WIDTH == WIDTH - 1 ? '\n' : ' ');
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    gnl_graph_free(graph);
    gnl_device_close(device);
    return ok ? 0 : 1;
}
