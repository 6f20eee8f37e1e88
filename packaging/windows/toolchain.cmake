# 64-bit Windows, with MinGW. WINDOWS_ROOT is the folder that windows.mk fills with libraries.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static) # MinGW's own libraries
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WINDOWS_ROOT)
set(CMAKE_FIND_ROOT_PATH ${WINDOWS_ROOT}/built ${WINDOWS_ROOT}/conda/Library)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_SYSTEM_PREFIX_PATH /)
# conda-forge's pkg-config is a script around this one, and would add the libraries for Linux.
find_program(PKG_CONFIG_EXECUTABLE NAMES pkg-config.bin pkg-config)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${WINDOWS_ROOT}/built/lib/pkgconfig:${WINDOWS_ROOT}/conda/Library/lib/pkgconfig)
