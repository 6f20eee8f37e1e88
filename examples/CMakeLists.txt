# Builds against an installed gunnel: cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(gunnel_examples LANGUAGES C)

find_package(gunnel 0.1 REQUIRED)
foreach(name IN ITEMS generate tool_call many_replies transcribe network custom_op)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE gunnel::gunnel)
endforeach()

# This one calls WebGPU itself, through the wgpu-native that gunnel was built with. Add its prefix to the path.
find_library(WGPU_LIBRARY wgpu_native)
find_path(WGPU_INCLUDE wgpu.h PATH_SUFFIXES webgpu)
if(WGPU_LIBRARY AND WGPU_INCLUDE)
  add_executable(shared_device shared_device.c)
  target_include_directories(shared_device SYSTEM PRIVATE ${WGPU_INCLUDE})
  target_link_libraries(shared_device PRIVATE gunnel::gunnel ${WGPU_LIBRARY})
else()
  message(STATUS "wgpu-native was not found, so shared_device is left out")
endif()
