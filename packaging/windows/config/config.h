// mpg123's settings for 64-bit MinGW: the portable decoder, which reads only through its caller's functions.
#define OPT_GENERIC 1
#define PORTABLE_API 1
#define REAL_IS_FLOAT 1

#define ACCURATE_ROUNDING 1
#define FRAME_INDEX 1
#define GAPLESS 1
#define IEEE_FLOAT 1
#define INDEX_SIZE 1000
#define USE_NEW_HUFFTABLE 1

#define HAVE_DIRENT_H 1
#define HAVE_INTTYPES_H 1
#define HAVE_STRERROR 1
#define HAVE_STRINGS_H 1
#define HAVE_SYS_STAT_H 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_UNISTD_H 1
#define SIZEOF_OFF_T 4
