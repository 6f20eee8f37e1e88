// The GPU, as web/src/gpu.ts provides it to the module.
//
// GPU objects are known to it by the addresses of their structs. Sizes and offsets cross as doubles.
#pragma once

#include "gpu/gpu.h"
#include "wasm.h"

void IMPORT(create_buffer)(const void *buffer, double bytes, bool readback);
void IMPORT(write)(const gpu_buffer *buffer, double offset, const void *data, size_t bytes);
void IMPORT(create_pipeline)(const gpu_pipeline *pipeline, const char *name, const char *source, uint32_t bindings,
                             uint32_t writable);
// `ranges` holds a buffer, an offset and a size for each binding.
void IMPORT(create_bindings)(const gpu_bindings *bindings, const gpu_pipeline *pipeline, const double *ranges,
                             uint32_t count);
void IMPORT(release)(const void *object);
// Encodes and submits all dispatches. Returns at once, and calls device_finished when the GPU is done.
void IMPORT(submit)(const gpu_dispatch *dispatches, size_t count, const gpu_readback *readback,
                    const gpu_buffer *result, double offset, size_t bytes);
// Copies a readback that has arrived.
void IMPORT(read)(const gpu_readback *readback, void *into);
