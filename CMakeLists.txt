cmake_minimum_required(VERSION 3.22)
project(gunnel VERSION 0.2.0 DESCRIPTION "Language models on any GPU, through WebGPU" LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Spelled out, so that clang-tidy and clangd read the headers that the compiler reads.
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(GUNNEL_SANITIZE "Build with ASan and UBSan" OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla)
if(GUNNEL_SANITIZE)
  # At -O2 -g, the checks take three times as long to compile.
  add_compile_options(-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(TEXT_LIBRARIES REQUIRED IMPORTED_TARGET jansson libpcre2-8 libutf8proc)
include(cmake/drivers.cmake)

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS src/*.wgsl)
add_custom_command(OUTPUT shaders.c DEPENDS ${shaders} cmake/embed_shaders.cmake
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=shaders.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_shaders.cmake)

# The sources are compiled once. The program and the tests link them statically, and so reach the inner interfaces;
# the shared library exports the public API alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX /src/hub/[^/]*$)
if(NOT TARGET wgpu_native)
  list(FILTER sources EXCLUDE REGEX /src/gpu/webgpu/)
endif()
add_library(gunnel_core STATIC ${sources} shaders.c)
target_include_directories(gunnel_core PUBLIC include src)
target_include_directories(gunnel_core SYSTEM PRIVATE $<$<TARGET_EXISTS:wgpu_native>:${WGPU_INCLUDE}>)
target_compile_definitions(gunnel_core PRIVATE GNL_BUILDING GNL_VERSION="${PROJECT_VERSION}")
target_link_libraries(gunnel_core PUBLIC PkgConfig::TEXT_LIBRARIES ${own_driver} Threads::Threads m ${CMAKE_DL_LIBS})
include(cmake/audio.cmake)
set_source_files_properties(src/gpu/drivers.c PROPERTIES COMPILE_DEFINITIONS "${driver_flags}")
include(cmake/pictures.cmake)

# Only a user of the shared library can bring a device of its own, so the program does without wgpu-native.
add_library(gunnel_shared SHARED src/gpu/drivers.c "$<FILTER:$<TARGET_OBJECTS:gunnel_core>,EXCLUDE,/gpu/drivers[.]>")
target_include_directories(gunnel_shared PRIVATE include src)
if(TARGET wgpu_native)
  target_compile_definitions(gunnel_shared PRIVATE GNL_WITH_SHARING)
  target_link_libraries(gunnel_shared PRIVATE wgpu_native)
endif()
add_library(gunnel::gunnel ALIAS gunnel_shared)
target_link_libraries(gunnel_shared PRIVATE $<TARGET_PROPERTY:gunnel_core,LINK_LIBRARIES>)
target_include_directories(gunnel_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Before 1.0, each minor version may change the ABI.
set_target_properties(gunnel_shared PROPERTIES OUTPUT_NAME gunnel EXPORT_NAME gunnel
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Downloads are apart, as only they need libcurl and OpenSSL.
file(GLOB hub_sources CONFIGURE_DEPENDS src/hub/*.c)
add_library(gunnel_hub STATIC ${hub_sources})
target_compile_definitions(gunnel_hub PRIVATE GNL_BUILDING)
target_link_libraries(gunnel_hub PUBLIC gunnel_core CURL::libcurl OpenSSL::Crypto)
option(GUNNEL_DOWNLOADS "Give the shared library gnl_download" ON)
if(GUNNEL_DOWNLOADS)
  target_sources(gunnel_shared PRIVATE $<TARGET_OBJECTS:gunnel_hub>)
  target_link_libraries(gunnel_shared PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()

include(cmake/page.cmake)
pkg_check_modules(SERVER_LIBRARIES REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75 libuv>=1.44)
file(GLOB server_sources CONFIGURE_DEPENDS apps/server/*.c)
add_library(gunnel_server STATIC ${server_sources} page.c)
target_include_directories(gunnel_server PUBLIC apps)
target_link_libraries(gunnel_server PUBLIC gunnel_core PkgConfig::SERVER_LIBRARIES OpenSSL::Crypto
  $<$<BOOL:${WIN32}>:ws2_32>)

file(GLOB cli_sources CONFIGURE_DEPENDS apps/cli/*.c)
add_executable(gunnel_cli ${cli_sources})
set_target_properties(gunnel_cli PROPERTIES OUTPUT_NAME gunnel)
target_link_libraries(gunnel_cli PRIVATE gunnel_hub gunnel_server)
if(NOT WIN32)
  pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(gunnel_cli PRIVATE PkgConfig::LIBEDIT)
endif()

add_executable(generate EXCLUDE_FROM_ALL examples/generate.c)
target_link_libraries(generate PRIVATE gunnel::gunnel)

set(GUNNEL_GGML_SOURCE "" CACHE PATH "A ggml source tree to build the plug-in for; see docs/ggml.md")
if(GUNNEL_GGML_SOURCE)
  add_subdirectory(ggml)
endif()

add_executable(bench_kernels EXCLUDE_FROM_ALL bench/kernels.c)
target_link_libraries(bench_kernels PRIVATE gunnel_core)
add_executable(bench_ops EXCLUDE_FROM_ALL bench/ops.c)
target_link_libraries(bench_ops PRIVATE gunnel_core)

include(cmake/install.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
  if(GUNNEL_RUST)
    add_subdirectory(tests/driver)
  endif()
endif()
