#include "gpu/bindings.h"

#include "base/error.h"

#include <inttypes.h>

static bool range_allowed(const gpu_caps *caps, const char *name, unsigned binding, gpu_range range, gnl_error *error) {
    if (!range.buffer || range.bytes == 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "binding %u of %s is empty", binding, name);
    if (range.offset % GPU_BINDING_ALIGNMENT != 0 || range.bytes % 4 != 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "binding %u of %s is unaligned: %" PRIu64 " bytes at %" PRIu64, binding,
                    name, range.bytes, range.offset);
    if (range.bytes > caps->max_binding_bytes)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "binding %u of %s has %" PRIu64
                    " bytes, past this device's maxStorageBufferBindingSize of %" PRIu64,
                    binding, name, range.bytes, caps->max_binding_bytes);
    return true;
}

static bool overlap(gpu_range a, gpu_range b) {
    return a.offset <= b.offset ? b.offset - a.offset < a.bytes : a.offset - b.offset < b.bytes;
}

bool bindings_allowed(const gpu_caps *caps, const gpu_shader *shader, const gpu_range *ranges, gnl_error *error) {
    for (unsigned i = 0; i < shader->binding_count; i++) {
        if (!range_allowed(caps, shader->name, i, ranges[i], error))
            return false;
        bool writable = shader->writable >> i & 1;
        for (unsigned earlier = 0; earlier < i; earlier++) {
            if (ranges[earlier].buffer != ranges[i].buffer)
                continue;
            if (writable != (shader->writable >> earlier & 1))
                return FAIL(error, GNL_ERROR_ARGUMENT,
                            "bindings %u and %u of %s use one buffer as both read-only and writable", earlier, i,
                            shader->name);
            if (writable && overlap(ranges[earlier], ranges[i]))
                return FAIL(error, GNL_ERROR_ARGUMENT, "the writable bindings %u and %u of %s overlap", earlier, i,
                            shader->name);
        }
    }
    return true;
}
