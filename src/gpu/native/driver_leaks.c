#include "gpu/native/driver_leaks.h"

#ifdef __SANITIZE_ADDRESS__

#include <sanitizer/lsan_interface.h>

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
    return "leak:libLLVM\n";
}

__attribute__((visibility("default"))) const char *__lsan_default_options(void) {
    return "print_suppressions=0";
}

void driver_leaks_begin(void) {
    __lsan_disable();
}

void driver_leaks_end(void) {
    __lsan_enable();
}

#else

void driver_leaks_begin(void) {
}

void driver_leaks_end(void) {
}

#endif
