// A tiny model on a device. Failures fail the running test.
#pragma once

#include "gpu/gpu.h"
#include "gunnel.h"
#include "support/temp_folder.h"
#include "support/tiny_llama.h"

// GPU_KERNELS are those for GPUs without tensor cores.
typedef enum kernel_choice { OWN_KERNELS, GPU_KERNELS, CPU_KERNELS, TENSOR_CORE_KERNELS } kernel_choice;

gpu_caps caps_for_kernels(const gnl_device *device, kernel_choice kernels);

typedef struct model_rig {
    temp_folder folder;
    const char *path;
    tiny_llama weights;
    gnl_device *device;
    gnl_model *model;
} model_rig;

// Saves the model, and opens no device.
model_rig model_rig_create(llama_desc desc);
void model_rig_free(model_rig *rig);
// Any device can be made to run the kernels that are meant for GPUs, or for CPUs.
void model_use_kernels(gnl_model *model, kernel_choice kernels);
// Opens the device and loads the model.
void model_rig_open(model_rig *rig, gnl_device_desc desc, kernel_choice kernels);
// Checks that no GPU memory is left.
void model_rig_close(model_rig *rig);
// The same two, for a device that outlives the rig.
void model_rig_load(model_rig *rig, gnl_device *device, kernel_choice kernels);
void model_rig_unload(model_rig *rig);

enum { MAX_TEST_TOKENS = 600 };
typedef struct test_tokens {
    int32_t ids[MAX_TEST_TOKENS];
    size_t count;
} test_tokens;

test_tokens random_tokens(const model_rig *rig, uint64_t seed, size_t count);

// Runs each plan of a session: prefill in small and large batches, and decoding before and past the length at which
// attention is split. Compares the logits with `expected`, which has a row for each of PLAN_TEST_TOKENS tokens.
enum { PLAN_TEST_TOKENS = 531 };
void assert_plans_right(const model_rig *rig, const test_tokens *tokens, const float *expected);
