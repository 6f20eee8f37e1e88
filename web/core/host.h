// What JavaScript provides to the module: web/src/gpu.ts and web/src/core.ts.
//
// GPU objects are known to it by the addresses of their structs. Sizes and offsets cross as doubles.
#pragma once

#include "gpu/gpu.h"

#ifdef __wasm__
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name))) host_##name
#else
#define IMPORT(name) host_##name // for tests/dawn/piped_host.c
#endif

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

void IMPORT(notice)(const char *message);
double IMPORT(local_time)(void);

#define EXPORT(name) __attribute__((export_name(#name))) name
