# The two WebGPU drivers of src/gpu/driver.h. Sets `own_driver`, the library that opens devices, and `driver_flags`.

find_program(CARGO cargo)
if(CARGO)
  option(GUNNEL_RUST "Open devices with the wgpu crate, which reaches tensor cores" ON)
endif()
if(GUNNEL_RUST AND NOT CARGO)
  message(FATAL_ERROR "GUNNEL_RUST needs cargo; install Rust, or set CARGO to its path")
endif()

find_library(WGPU_LIBRARY wgpu_native)
find_path(WGPU_INCLUDE wgpu.h PATH_SUFFIXES webgpu)
if(WGPU_LIBRARY AND WGPU_INCLUDE)
  add_library(wgpu_native INTERFACE IMPORTED)
  target_include_directories(wgpu_native INTERFACE ${WGPU_INCLUDE})
  target_link_libraries(wgpu_native INTERFACE ${WGPU_LIBRARY})
elseif(NOT GUNNEL_RUST)
  message(FATAL_ERROR "gunnel needs either Rust or wgpu-native 27; see docs/building.md")
endif()

if(NOT GUNNEL_RUST)
  message(WARNING "Building without Rust, and so without tensor cores or memory budgets; see docs/building.md")
  set(own_driver wgpu_native)
  return()
endif()

# Every build folder of this source tree shares the compiled dependencies, as do all that set CARGO_TARGET_DIR.
set(cargo_folder "$ENV{CARGO_TARGET_DIR}")
if(NOT cargo_folder)
  set(cargo_folder ${PROJECT_SOURCE_DIR}/build-cargo)
endif()
set(GUNNEL_CARGO_FOLDER ${cargo_folder} CACHE PATH "Where cargo builds")

set(crate ${PROJECT_SOURCE_DIR}/src/gpu/wgpu)
set(archive ${PROJECT_BINARY_DIR}/${CMAKE_STATIC_LIBRARY_PREFIX}gunnel_wgpu${CMAKE_STATIC_LIBRARY_SUFFIX})
file(GLOB crate_files CONFIGURE_DEPENDS ${crate}/src/*.rs)
if(UNIX)
  # cargo looks there for rustc, and rustc for its linker. make names a job server that it does not pass on.
  get_filename_component(rust_tools ${CARGO} DIRECTORY)
  set(with_rust_tools ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS "PATH=${rust_tools}:$ENV{PATH}")
endif()
set(cargo_rustc rustc --quiet --release --locked --manifest-path ${crate}/Cargo.toml --target-dir ${GUNNEL_CARGO_FOLDER})

# The result is written straight to `output`, so that builds which share cargo's folder cannot take each other's.
function(cargo_build output what sources)
  add_custom_command(OUTPUT ${output} DEPENDS ${sources} ${crate}/Cargo.toml ${crate}/Cargo.lock USES_TERMINAL VERBATIM
    COMMENT "Running cargo, which takes a minute or two the first time"
    COMMAND ${with_rust_tools} ${CARGO} ${cargo_rustc} ${what} -- --emit link=${output})
endfunction()

cargo_build(${archive} --lib "${crate_files}")
add_custom_target(wgpu_crate_build DEPENDS ${archive})

# As a wrapper of rustc, clippy reuses the compiled dependencies. `cargo clippy` would check them all again.
set(clippy ${with_rust_tools} ${CMAKE_COMMAND} -E env RUSTC_WORKSPACE_WRAPPER=clippy-driver ${CARGO} ${cargo_rustc})
add_custom_target(lint_rust VERBATIM
  COMMAND ${with_rust_tools} ${CARGO} fmt --check --manifest-path ${crate}/Cargo.toml
  COMMAND ${clippy} --lib -- -D warnings
  COMMAND ${clippy} --example translate -- -D warnings)

add_library(wgpu_crate STATIC IMPORTED GLOBAL)
set_target_properties(wgpu_crate PROPERTIES IMPORTED_LOCATION ${archive})
add_dependencies(wgpu_crate wgpu_crate_build)
# Most of the archive is for drawing. Its symbols are also kept out of shared libraries' exports.
if(APPLE)
  target_link_options(wgpu_crate INTERFACE LINKER:-dead_strip)
  target_link_libraries(wgpu_crate INTERFACE objc
    "-framework CoreFoundation" "-framework CoreGraphics" "-framework Foundation" "-framework Metal" "-framework QuartzCore")
elseif(WIN32)
  target_link_libraries(wgpu_crate INTERFACE dbghelp ntdll opengl32 userenv ws2_32)
else()
  target_link_options(wgpu_crate INTERFACE LINKER:--gc-sections LINKER:--exclude-libs,libgunnel_wgpu.a)
  target_link_libraries(wgpu_crate INTERFACE Threads::Threads m rt ${CMAKE_DL_LIBS})
endif()
set(own_driver wgpu_crate)
set(driver_flags GNL_WITH_WGPU_CRATE)
