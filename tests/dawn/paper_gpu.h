// A GPU on paper: it has any capabilities, holds no memory and runs nothing. Linked in place of src/gpu/native, it
// shows the shaders that gunnel writes for devices and models that are not at hand.
#pragma once

#include "gpu/gpu.h"

struct gnl_device {
    gpu_caps caps;
    void (*on_shader)(void *user, const gpu_shader *shader);
    void *user;
    gnl_logger log;
};
