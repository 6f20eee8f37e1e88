// The one file that names the drivers, so that a program links only those it is built with.
#include "gpu/driver.h"

#ifdef GNL_WITH_WGPU_CRATE
const driver *driver_for_own_devices = &wgpu_driver;
#else
const driver *driver_for_own_devices = &webgpu_driver;
#endif

#ifdef GNL_WITH_SHARING
const driver_sharing *driver_for_shared_devices = &webgpu_sharing;
#else
const driver_sharing *driver_for_shared_devices = NULL;
#endif
