#include "kernel/bindings.h"

#include "base/numbers.h"

#include <inttypes.h>

static gpu_range range_of(const gnl_tensor *tensor) {
    uint64_t first = tensor->root->memory.offset + tensor_offset_bytes(tensor);
    uint64_t start = first - first % GPU_BINDING_ALIGNMENT;
    gpu_range memory = tensor->root->memory;
    uint64_t end = MIN(ROUND_UP(first + tensor_span_bytes(tensor), 16), memory.offset + memory.bytes);
    return (gpu_range){memory.buffer, start, end - start};
}

static gpu_range united(gpu_range a, gpu_range b) {
    uint64_t start = MIN(a.offset, b.offset);
    return (gpu_range){a.buffer, start, MAX(a.offset + a.bytes, b.offset + b.bytes) - start};
}

static bool buffer_is_written(const kernel *k, const gpu_buffer *buffer) {
    for (uint32_t i = 0; i < k->operand_count; i++)
        if (k->operands[i].written && k->operands[i].tensor->root->memory.buffer == buffer)
            return true;
    return false;
}

static bool share_a_root(const kernel *k, uint32_t a, uint32_t b) {
    for (uint32_t i = 0; i < k->operand_count; i++)
        for (uint32_t j = 0; j < k->operand_count && k->operands[i].binding == a; j++)
            if (k->operands[j].binding == b && k->operands[i].tensor->root == k->operands[j].tensor->root)
                return true;
    return false;
}

static bool belong_together(const kernel *k, const kernel_binding *bindings, uint32_t a, uint32_t b) {
    if (bindings[a].range.buffer != bindings[b].range.buffer)
        return false;
    uint64_t bytes = united(bindings[a].range, bindings[b].range).bytes;
    bool overlap = bytes < bindings[a].range.bytes + bindings[b].range.bytes;
    return (overlap && bindings[a].writable) || (bytes <= k->caps->max_binding_bytes && share_a_root(k, a, b));
}

static bool merge_a_pair(kernel *k, kernel_binding *bindings, uint32_t *count) {
    for (uint32_t b = 1; b < *count; b++) {
        for (uint32_t a = 0; a < b; a++) {
            if (!belong_together(k, bindings, a, b))
                continue;
            bindings[a].range = united(bindings[a].range, bindings[b].range);
            bindings[b] = bindings[--*count];
            for (uint32_t i = 0; i < k->operand_count; i++) {
                uint32_t *binding = &k->operands[i].binding;
                if (*binding == b)
                    *binding = a;
                else if (*binding == *count)
                    *binding = b;
            }
            return true;
        }
    }
    return false;
}

bool kernel_choose_bindings(kernel *k, kernel_binding bindings[KERNEL_MAX_OPERANDS], uint32_t *count) {
    for (uint32_t i = 0; i < k->operand_count; i++) {
        gpu_range range = range_of(k->operands[i].tensor);
        bindings[i] = (kernel_binding){.range = range, .writable = buffer_is_written(k, range.buffer)};
        k->operands[i].binding = i;
    }
    *count = k->operand_count;
    while (merge_a_pair(k, bindings, count))
        continue;
    if (*count + k->graph->shares_shaders > k->caps->max_bindings)
        return FAIL(&k->error, GNL_ERROR_LIMIT,
                    "kernel %s needs %u storage buffers, but the device allows %u; raise "
                    "maxStorageBuffersPerShaderStage",
                    k->name, *count + k->graph->shares_shaders, k->caps->max_bindings);
    for (uint32_t i = 0; i < *count; i++)
        if (bindings[i].range.bytes > k->caps->max_binding_bytes)
            return FAIL(&k->error, GNL_ERROR_LIMIT,
                        "kernel %s needs a binding of %" PRIu64 " bytes, but the device allows %" PRIu64
                        "; use a smaller context or batch",
                        k->name, bindings[i].range.bytes, k->caps->max_binding_bytes);
    return true;
}
