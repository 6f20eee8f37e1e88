#include "profile/ceilings.h"

#include "base/numbers.h"
#include "ops/op.h"
#include "profile/timing.h"

enum { THREADS = 128, READ_ROUNDS = 8, ROUNDS = 256, CHAINS = 16 };

typedef enum probe_kind { PROBE_READ, PROBE_FLOAT, PROBE_PACKED } probe_kind;

typedef struct probe {
    probe_kind kind;
    uint32_t groups;
} probe;

static void generate(kernel *k, const gnl_tensor *node) {
    const probe *p = node->parameters;
    kernel_launch(k, (kernel_grid){kernel_threads(k->caps, THREADS), p->groups, 1, 1});
    kernel_read(k, "memory", node->sources[0]);
    kernel_write(k, "out", node->target);
    kernel_set(k, "READS", p->kind == PROBE_READ);
    kernel_set(k, "PACKED", p->kind == PROBE_PACKED);
    kernel_set(k, "ROUNDS", p->kind == PROBE_READ ? READ_ROUNDS : ROUNDS);
    kernel_set(k, "CHAINS", CHAINS);
    kernel_expand(k, "profile/ceilings.wgsl");
}

static const op probe_op = {.name = "ceiling", .kind = OP_OPAQUE, .generate = generate};

static bool time_probes(gnl_device *device, gpu_range memory, const probe *probes, size_t count, double *seconds,
                        gnl_error *error) {
    // A plan leaves out a node whose result stays inside it.
    const gpu_range result = {gpu_buffer_create(device, 16, error), 0, 16};
    if (!result.buffer)
        return false;
    gnl_graph graph = {.caps = *gpu_capabilities(device)};
    gnl_tensor *input = graph_external(&graph, TENSOR_U32, SHAPE((uint32_t)(memory.bytes / 4)), memory);
    for (size_t i = 0; input && i < count; i++)
        graph_node(&graph, &(node_desc){.op = &probe_op,
                                        .sources = {input},
                                        .target = graph_external(&graph, TENSOR_U32, SHAPE(4), result),
                                        .parameters = &probes[i],
                                        .parameter_bytes = sizeof *probes});
    plan *p = plan_create(device, &graph, error);
    graph_free(&graph);
    replay queue = {0};
    bool timed = p && replay_add(&queue, p, 1, error) && time_dispatches(device, &queue, seconds, error);
    replay_free(&queue);
    plan_free(p);
    gpu_buffer_free(device, result.buffer);
    return timed;
}

bool ceilings_measure(gnl_device *device, ceilings *found, gnl_error *error) {
    const gpu_caps *caps = gpu_capabilities(device);
    uint64_t threads = kernel_threads(caps, THREADS), group_bytes = threads * READ_ROUNDS * 16;
    // Far more than a cache holds, if there is room beside the model.
    uint64_t bytes =
        MIN(MIN(caps->max_binding_bytes, caps->max_buffer_bytes), (caps->pace == GPU_CPU ? 64 : 1024) * MIB);
    gpu_range memory = {0};
    for (; !memory.buffer && bytes >= group_bytes; bytes /= 4) {
        memory.bytes = bytes / group_bytes * group_bytes;
        memory.buffer = gpu_buffer_create(device, memory.bytes, error);
    }
    uint32_t groups = caps->pace == GPU_DISCRETE ? 16384 : 1024;
    groups = caps->pace == GPU_CPU ? 32 : groups;
    const probe probes[] = {
        {PROBE_READ, (uint32_t)(memory.bytes / group_bytes)}, {PROBE_FLOAT, groups}, {PROBE_PACKED, groups}};
    double seconds[COUNT_OF(probes)] = {0};
    bool timed = memory.buffer && time_probes(device, memory, probes, 2 + caps->packed_dot, seconds, error);
    gpu_buffer_free(device, memory.buffer);
    double operations = 2.0 * groups * (double)threads * ROUNDS * 4 * CHAINS;
    if (timed)
        *found = (ceilings){(double)memory.bytes / seconds[PROBE_READ], operations / seconds[PROBE_FLOAT],
                            caps->packed_dot ? 4 * operations / seconds[PROBE_PACKED] : 0};
    return timed;
}
