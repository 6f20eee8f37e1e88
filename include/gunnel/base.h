// Errors and log messages, shared by every part of gunnel's API.
#ifndef GUNNEL_BASE_H
#define GUNNEL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(GNL_BUILDING)
#define GNL_EXPORT __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define GNL_EXPORT __attribute__((visibility("default")))
#else
#define GNL_EXPORT
#endif

#ifdef __cplusplus
#define GNL_API extern "C" GNL_EXPORT
#else
#define GNL_API GNL_EXPORT
#endif

typedef enum gnl_status {
    GNL_OK,
    GNL_ERROR_ARGUMENT,    // the caller passed something invalid
    GNL_ERROR_IO,          // a file or the network failed
    GNL_ERROR_FORMAT,      // a file is corrupt or cut short
    GNL_ERROR_UNSUPPORTED, // valid input that gunnel cannot run
    GNL_ERROR_LIMIT,       // input is past a stated limit, such as the context length
    GNL_ERROR_MEMORY,      // host or GPU memory ran out
    GNL_ERROR_DEVICE,      // no GPU, or the GPU failed
    GNL_ERROR_CANCELLED,   // a callback asked to stop
} gnl_status;

// A function that fails returns false or NULL and fills this in. Pass NULL to ignore the details.
// Such a function refuses a NULL that it cannot use. Of the others, only those that free or close accept a NULL handle.
typedef struct gnl_error {
    gnl_status status;
    char message[1024]; // UTF-8; names the cause and the remedy
} gnl_error;

typedef enum gnl_log_level { GNL_LOG_INFO, GNL_LOG_WARNING } gnl_log_level;

// The library never prints. It hands notices to this callback, if there is one.
typedef struct gnl_logger {
    void (*write)(void *user, gnl_log_level level, const char *message);
    void *user;
} gnl_logger;

// The library's version, as "major.minor.patch".
GNL_API const char *gnl_version(void);

// Frees memory that a gunnel function handed to the caller.
GNL_API void gnl_free(void *memory);

#endif
