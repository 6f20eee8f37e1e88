// A program with a WebGPU device of its own lets gunnel move the points in its vertex buffer, with no copy.
#include <gunnel_tensor.h>
#include <stdio.h>
#include <wgpu.h>

enum { POINTS = 3, FRAMES = 60 };

typedef struct vertex {
    float position[2], velocity[2];
} vertex;

// wgpu-native calls these before the request returns.
static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message, void *gpu,
                       void *unused) {
    (void)status, (void)message, (void)unused;
    ((gnl_wgpu *)gpu)->adapter = adapter;
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void *gpu,
                      void *unused) {
    (void)status, (void)message, (void)unused;
    ((gnl_wgpu *)gpu)->device = device;
}

static gnl_wgpu open_own_device(void) {
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary};
    gnl_wgpu gpu = {.instance = wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain})};
    WGPUCallbackMode mode = WGPUCallbackMode_AllowSpontaneous;
    wgpuInstanceRequestAdapter(
        gpu.instance, NULL, (WGPURequestAdapterCallbackInfo){.mode = mode, .callback = on_adapter, .userdata1 = &gpu});
    if (gpu.adapter)
        wgpuAdapterRequestDevice(
            gpu.adapter, NULL, (WGPURequestDeviceCallbackInfo){.mode = mode, .callback = on_device, .userdata1 = &gpu});
    return gpu;
}

int main(void) {
    vertex points[POINTS] = {{{0, 0}, {1, 2}}, {{1, 5}, {0, -1}}, {{2, 10}, {-2, 0}}};
    gnl_wgpu gpu = open_own_device();
    if (!gpu.device) {
        fprintf(stderr, "WebGPU found no device\n");
        return 1;
    }
    WGPUBufferUsage usage =
        WGPUBufferUsage_Vertex | WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst | WGPUBufferUsage_CopySrc;
    WGPUBuffer buffer =
        wgpuDeviceCreateBuffer(gpu.device, &(WGPUBufferDescriptor){.usage = usage, .size = sizeof points});
    WGPUQueue queue = wgpuDeviceGetQueue(gpu.device);
    wgpuQueueWriteBuffer(queue, buffer, 0, points, sizeof points);

    gnl_error error;
    gnl_device *device = gnl_device_open(&(gnl_device_desc){.adopt = gpu}, &error);
    gnl_graph *graph = device ? gnl_graph_create(device, NULL, &error) : NULL;
    gnl_tensor *vertices = gnl_wrap(graph, GNL_F32, GNL_SHAPE(4, POINTS), (gnl_wgpu_buffer){.buffer = buffer});
    gnl_tensor *positions = gnl_slice(vertices, 0, 0, 2), *velocities = gnl_slice(vertices, 0, 2, 2);
    gnl_copy(positions, gnl_add(gnl_scale(velocities, 1.0F / FRAMES), positions));

    bool ok = graph != NULL;
    // A render pass submitted to `queue` after a run would draw the moved points.
    for (int frame = 0; ok && frame < FRAMES; frame++)
        ok = gnl_graph_run(graph, &error);
    ok = ok && gnl_graph_read(graph, vertices, points, sizeof points, &error);
    for (int i = 0; ok && i < POINTS; i++)
        printf("%.2f %.2f\n", points[i].position[0], points[i].position[1]);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);

    gnl_graph_free(graph);
    gnl_device_close(device);
    wgpuBufferRelease(buffer);
    wgpuQueueRelease(queue);
    wgpuDeviceRelease(gpu.device);
    wgpuAdapterRelease(gpu.adapter);
    wgpuInstanceRelease(gpu.instance);
    return ok ? 0 : 1;
}
