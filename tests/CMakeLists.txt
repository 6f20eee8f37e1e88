if(NOT TARGET wgpu_native)
  message(FATAL_ERROR "the tests need wgpu-native 27; add its prefix to CMAKE_PREFIX_PATH, or set BUILD_TESTING=OFF")
endif()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each of these programs links all of wgpu, which Rust's own linker does in a quarter of the time.
file(GLOB rust_linker "${rust_tools}/../lib/rustlib/*-linux-*/bin/gcc-ld")
if(GUNNEL_RUST AND IS_DIRECTORY "${rust_linker}")
  add_link_options(-B${rust_linker} -fuse-ld=lld)
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC gunnel_hub wgpu_native PkgConfig::CMOCKA)

add_executable(quant_filter oracle/quant_filter.c)
target_link_libraries(quant_filter PRIVATE gunnel_core)
add_executable(picture_filter oracle/picture_filter.c)
target_link_libraries(picture_filter PRIVATE gunnel_core)
add_executable(grammar_walk oracle/grammar_walk.c)
target_link_libraries(grammar_walk PRIVATE test_support)
add_executable(view_filter oracle/view_filter.c)
target_link_libraries(view_filter PRIVATE gunnel_core)

# For oracle/test_same_events.py. It is a user of the library like any other.
add_executable(event_filter oracle/event_filter.c)
target_link_libraries(event_filter PRIVATE gunnel::gunnel)

# For oracle/test_completions.py. It has a scheduler of its own, so the linker leaves out that of src/session.
add_executable(completion_filter oracle/completion_filter.c)
target_link_libraries(completion_filter PRIVATE test_support)

# These tests spend their time in lavapipe's compiler, which is much faster without its optimizer.
set(quick_compiler GALLIVM_PERF=nopt)
# ASan must be the first library, so its tests do without this one.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT GUNNEL_SANITIZE)
  add_library(quick_compiler MODULE lavapipe/quick_compiler.c lavapipe/barriers.c lavapipe/outline.c)
  target_link_libraries(quick_compiler PRIVATE ${CMAKE_DL_LIBS})
  list(APPEND quick_compiler LD_PRELOAD=$<TARGET_FILE:quick_compiler>)
endif()

add_library(linger MODULE oracle/linger.c)

# Each test_*.c is a cmocka program.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(NOT name STREQUAL test_portability)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${quick_compiler}")
  endif()
endforeach()

target_link_libraries(test_server_choices PRIVATE gunnel_server)
target_link_libraries(test_recall PRIVATE gunnel_server)
set_tests_properties(test_scheduler PROPERTIES COST 60) # long, so it starts early

# That one compiles shaders for minutes, so its parts run side by side, and first.
foreach(part IN ITEMS profiles kernels opengl)
  add_test(NAME test_portability_${part} COMMAND test_portability ${part}*)
  set_tests_properties(test_portability_${part} PROPERTIES COST 60 ENVIRONMENT "${quick_compiler}")
endforeach()
# lavapipe has a lane for each 32 bits. Each width gets a shader cache of its own.
foreach(bits IN ITEMS 128 512)
  add_test(NAME test_portability_${bits}_bits COMMAND test_portability subgroups*)
  set_tests_properties(test_portability_${bits}_bits PROPERTIES COST 30 ENVIRONMENT
    "${quick_compiler};LP_NATIVE_VECTOR_WIDTH=${bits};MESA_SHADER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/shader-cache-${bits}")
endforeach()

# For oracle/test_shaders.py. paper_gpu.c takes the place of src/gpu/native, whose objects the linker then leaves out.
add_executable(list_shaders dawn/list_shaders.c dawn/paper_gpu.c)
target_link_libraries(list_shaders PRIVATE test_support)

# The same goes for the npm package's device, which dawn/check.mjs serves.
add_executable(check_tensor_cores dawn/check_tensor_cores.c dawn/piped_host.c ../web/core/device.c)
target_include_directories(check_tensor_cores PRIVATE . ../web/core)
target_link_libraries(check_tensor_cores PRIVATE gunnel_core)
