cmake_minimum_required(VERSION 3.22)
project(gunnel VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(GUNNEL_SANITIZE "Build with ASan and UBSan" OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla)
if(GUNNEL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(TEXT_LIBRARIES REQUIRED IMPORTED_TARGET jansson libpcre2-8 libutf8proc)
find_library(WGPU_LIBRARY wgpu_native REQUIRED)
find_path(WGPU_INCLUDE wgpu.h PATH_SUFFIXES webgpu REQUIRED)

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS src/*.wgsl)
add_custom_command(OUTPUT shaders.c DEPENDS ${shaders} cmake/embed_shaders.cmake
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=shaders.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_shaders.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(gunnel_core STATIC ${sources} shaders.c)
target_include_directories(gunnel_core PUBLIC include src)
target_include_directories(gunnel_core SYSTEM PUBLIC ${WGPU_INCLUDE})
target_compile_definitions(gunnel_core PRIVATE GNL_BUILDING GNL_VERSION="${PROJECT_VERSION}")
target_link_libraries(gunnel_core PUBLIC PkgConfig::TEXT_LIBRARIES ${WGPU_LIBRARY} m ${CMAKE_DL_LIBS})

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
