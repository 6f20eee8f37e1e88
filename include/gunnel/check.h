// Testing a GPU and its driver.
#ifndef GUNNEL_CHECK_H
#define GUNNEL_CHECK_H

#include "device.h"

// `error` is the worst difference from the reference, as a share of the reference's largest value.
// `detail` says why a kernel failed, and is otherwise empty.
typedef void gnl_check_callback(void *user, const char *kernel, bool passed, double error, const char *detail);

// Runs the kernels that this device would use against plain C, on seeded data. False when any fails.
GNL_API bool gnl_device_check(gnl_device *device, gnl_check_callback *report, void *user, gnl_error *error);

#endif
