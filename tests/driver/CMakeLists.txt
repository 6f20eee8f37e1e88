# Tests of the wgpu crate's driver alone.

find_path(VULKAN_INCLUDE vulkan/vulkan_core.h)
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND VULKAN_INCLUDE)
  add_executable(test_vulkan_faults vulkan_faults.c)
  target_include_directories(test_vulkan_faults SYSTEM PRIVATE ${VULKAN_INCLUDE})
  target_link_libraries(test_vulkan_faults PRIVATE test_support)
  target_link_options(test_vulkan_faults PRIVATE LINKER:--wrap=dlsym)
  add_test(NAME test_vulkan_faults COMMAND test_vulkan_faults)
else()
  message(STATUS "test_vulkan_faults is left out, as it needs Linux and Vulkan's headers")
endif()

# For oracle/test_shaders.py.
cargo_build(${CMAKE_CURRENT_BINARY_DIR}/translate "--example;translate" ${CMAKE_CURRENT_SOURCE_DIR}/translate.rs)
add_custom_target(translate_shaders ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/translate)
set_target_properties(translate_shaders PROPERTIES EXCLUDE_FROM_ALL ${GUNNEL_SANITIZE}) # the sanitizers see no Rust
add_dependencies(translate_shaders wgpu_crate_build)
