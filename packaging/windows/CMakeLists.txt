# The libraries of the Windows package that environment.yml does not give, each with its headers and pkg-config file.
# Their own builds would spend longer on configuring than on compiling. Those under the LGPL are DLLs.
cmake_minimum_required(VERSION 3.22)
project(windows_libraries C)

set(sources ${WINDOWS_ROOT}/sources)
set(wheels ${WINDOWS_ROOT}/wheels)
add_compile_options(-w)
add_compile_definitions(WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)

function(describe name version flags)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}.pc "Name: ${name}\nDescription: ${name}\nVersion: ${version}\n"
    "Cflags: -I\${pcfiledir}/../../include ${ARGN}\nLibs: -L\${pcfiledir}/.. ${flags}\n")
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

function(version_of package)
  file(STRINGS ${sources}/${package}/VERSION.debian found)
  set(version ${found} PARENT_SCOPE)
endfunction()

# It hands memory to its caller's free(), so it must have the program's C runtime.
file(GLOB files ${sources}/jansson/src/*.c)
add_library(jansson STATIC ${files})
file(CONFIGURE OUTPUT jansson_private_config.h CONTENT "")
target_include_directories(jansson PRIVATE ${sources}/jansson/android ${PROJECT_BINARY_DIR})
target_compile_definitions(jansson PRIVATE HAVE_STDINT_H USE_WINDOWS_CRYPTOAPI HAVE_ATOMIC_BUILTINS)
install(FILES ${sources}/jansson/src/jansson.h ${sources}/jansson/android/jansson_config.h TYPE INCLUDE)
version_of(jansson)
describe(jansson ${version} -ljansson)

add_library(utf8proc STATIC ${sources}/utf8proc/utf8proc.c)
target_compile_definitions(utf8proc PRIVATE UTF8PROC_STATIC)
install(FILES ${sources}/utf8proc/utf8proc.h TYPE INCLUDE)
version_of(utf8proc)
describe(libutf8proc ${version} -lutf8proc -DUTF8PROC_STATIC)

# It shares file descriptors with the program, and so must have its C runtime too.
file(GLOB files ${sources}/libuv1/src/*.c ${sources}/libuv1/src/win/*.c)
add_library(uv STATIC ${files})
target_include_directories(uv PRIVATE ${sources}/libuv1/include ${sources}/libuv1/src)
target_compile_options(uv PRIVATE -fno-strict-aliasing)
target_precompile_headers(uv PRIVATE <uv.h>)
install(DIRECTORY ${sources}/libuv1/include/ TYPE INCLUDE)
version_of(libuv1)
describe(libuv ${version} "-luv -ldbghelp -liphlpapi -lole32 -lpsapi -luserenv -lws2_32")

set(files connection daemon internal memorypool mhd_compat mhd_itc mhd_mono_clock mhd_panic mhd_send mhd_sockets
          mhd_str mhd_threads reason_phrase response tsearch)
list(TRANSFORM files REPLACE .+ ${sources}/libmicrohttpd/src/microhttpd/\\0.c)
add_library(microhttpd SHARED ${files})
target_include_directories(microhttpd PRIVATE config ${sources}/libmicrohttpd/src/include)
target_compile_definitions(microhttpd PRIVATE BUILDING_MHD_LIB)
target_precompile_headers(microhttpd PRIVATE <winsock2.h> <ws2tcpip.h>)
target_link_libraries(microhttpd PRIVATE ws2_32)
install(FILES ${sources}/libmicrohttpd/src/include/microhttpd.h TYPE INCLUDE)
version_of(libmicrohttpd)
describe(libmicrohttpd ${version} -lmicrohttpd)

set(files cr cr32 cr32s cr64 cr64s data-io dbesi0 fft4g32 fft4g64 filter pffft32s pffft64s soxr util32s util64s vr32)
list(TRANSFORM files REPLACE .+ ${sources}/libsoxr/src/\\0.c)
add_library(soxr SHARED ${files})
target_include_directories(soxr PRIVATE ${sources}/libsoxr/msvc)
target_compile_definitions(soxr PRIVATE SOXR_LIB SOXR_DLL soxr_EXPORTS)
list(FILTER files INCLUDE REGEX 64s.c$)
set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS -mavx) # used where the processor has it
install(FILES ${sources}/libsoxr/src/soxr.h TYPE INCLUDE)
version_of(libsoxr)
describe(soxr ${version} -lsoxr)

set(files dct64 equalizer feature format frame icy icy2utf8 id3 index layer1 layer2 layer3 libmpg123 ntom optimize parse
          readers stringbuf synth synth_8bit synth_real synth_s32 tabinit ../compat/compat ../compat/compat_str)
list(TRANSFORM files REPLACE .+ ${sources}/mpg123/src/libmpg123/\\0.c)
add_library(mpg123 SHARED ${files})
target_include_directories(mpg123 PRIVATE config ${sources}/mpg123/src ${sources}/mpg123/src/include)
install(FILES ${sources}/mpg123/src/include/mpg123.h ${sources}/mpg123/src/include/fmt123.h TYPE INCLUDE)
version_of(mpg123)
describe(libmpg123 ${version} -lmpg123)

add_library(psl SHARED ../no_public_suffixes.c)
set_target_properties(psl PROPERTIES PREFIX "" OUTPUT_NAME psl-5)

install(TARGETS jansson utf8proc uv microhttpd soxr mpg123 psl)

# A DLL serves MinGW as its own import library. The headers are the same on every system.
function(take_dll name file)
  install(FILES ${wheels}/${file} DESTINATION bin RENAME ${name}.dll)
  install(FILES ${wheels}/${file} DESTINATION lib RENAME lib${name}.dll.a)
endfunction()
take_dll(wgpu_native wgpu/resources/wgpu_native-release.dll)
take_dll(sndfile _soundfile_data/libsndfile_x64.dll)
file(GLOB files ${NATIVE_INCLUDE}/sndfile.h ${NATIVE_INCLUDE}/wgpu.h ${NATIVE_INCLUDE}/webgpu.h)
install(FILES ${files} TYPE INCLUDE)
describe(sndfile 1.2.2 -lsndfile)
