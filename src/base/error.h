// Reporting failures and notices.
#pragma once

#include "gunnel/base.h"

#if defined(__MINGW32__)
#define PRINTF_LIKE(string, first) __attribute__((format(gnu_printf, string, first)))
#elif defined(__GNUC__)
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first)
#endif

// `error` may be NULL, and the arguments may point into its message. Control bytes from files are blanked.
void error_set(gnl_error *error, gnl_status status, const char *format, ...) PRINTF_LIKE(3, 4);

// For `return FAIL(error, status, "cause; remedy");`. A macro, so that analysers see the false.
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_MEMORY(error) FAIL(error, GNL_ERROR_MEMORY, "out of host memory; close other programs and try again")

void log_write(const gnl_logger *log, gnl_log_level level, const char *format, ...) PRINTF_LIKE(3, 4);
