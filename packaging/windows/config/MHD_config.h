// What libmicrohttpd's configure script would spend a minute finding out about 64-bit MinGW.
#define WINDOWS 1
#define MINGW 1
#define _MHD_EXTERN __declspec(dllexport) extern
#define _MHD_NORETURN _Noreturn
#define _MHD_static_inline static inline
#define INLINE_FUNC 1
#define PACKAGE_VERSION ""

#define HAVE_INET6 1
#define HAVE_MESSAGES 1
#define HAVE_POLL 1
#define MHD_SYS_FD_SETSIZE_ 64
#define MHD_USE_GETSOCKNAME 1
#define MHD_USE_W32_THREADS 1
#define _MHD_ITC_SOCKETPAIR 1

#define SIZEOF_INT 4
#define SIZEOF_INT64_T 8
#define SIZEOF_SIZE_T 8
#define SIZEOF_STRUCT_TIMEVAL_TV_SEC 4
#define SIZEOF_UINT64_T 8
#define SIZEOF_UNSIGNED_INT 4
#define SIZEOF_UNSIGNED_LONG_LONG 8

#define HAVE_ASSERT 1
#define HAVE_BUILTIN_TYPE_BOOL 1
#define HAVE_CALLOC 1
#define HAVE_GETSOCKNAME 1
#define HAVE_INTTYPES_H 1
#define HAVE_LIMITS_H 1
#define HAVE_RAND 1
#define HAVE_REAL_BOOL 1
#define HAVE_SNPRINTF 1
#define HAVE_STDBOOL_H 1
#define HAVE_STDDEF_H 1
#define HAVE_STDLIB_H 1
#define HAVE_STRING_H 1
#define HAVE_SYS_STAT_H 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_TIME_H 1
#define HAVE_W32_GMTIME_S 1
#define HAVE_WINSOCK2_H 1
#define HAVE_WS2TCPIP_H 1
#define HAVE___FUNC__ 1
#define HAVE___LSEEKI64 1
