// Choosing and opening a GPU.
#ifndef GUNNEL_DEVICE_H
#define GUNNEL_DEVICE_H

#include "base.h"

typedef struct gnl_device gnl_device;

// Zero means the best GPU, with everything it offers.
typedef struct gnl_device_desc {
    const char *spec;   // which GPU; NULL reads GUNNEL_DEVICE, then means "default"
    const char *limits; // lowers features and limits: "shader-f16=0,maxStorageBufferBindingSize=134217728"
    gnl_logger log;     // told which device is used, and what is slow about it
    // Called with each shader before it is compiled.
    void (*on_shader)(void *user, const char *name, const char *wgsl);
    void *on_shader_user;
} gnl_device_desc;

GNL_API gnl_device *gnl_device_open(const gnl_device_desc *desc, gnl_error *error);
// Free the device's models first.
GNL_API void gnl_device_close(gnl_device *device);
GNL_API const char *gnl_device_name(const gnl_device *device);

#endif
