// Preloaded into llama.cpp's programs. They print from a thread, and on a busy machine exit before its last lines.
#define _POSIX_C_SOURCE 200809L
#include <time.h>

__attribute__((destructor)) static void linger(void) {
    (void)nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
}
