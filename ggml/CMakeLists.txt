# The ggml plug-in. ggml's back-end interface is private and changes often, so the plug-in is built against the source
# tree of the ggml that will load it.
if(NOT EXISTS ${GUNNEL_GGML_SOURCE}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "${GUNNEL_GGML_SOURCE} is no ggml source tree; set GUNNEL_GGML_SOURCE to the folder that holds "
                      "src/ggml-backend-impl.h, such as llama.cpp/ggml")
endif()
find_library(GUNNEL_GGML_LIBRARY ggml-base
  HINTS ${GUNNEL_GGML_SOURCE}/build ${GUNNEL_GGML_SOURCE}/../build PATH_SUFFIXES bin src ggml/src NO_DEFAULT_PATH)
if(NOT GUNNEL_GGML_LIBRARY MATCHES "\\${CMAKE_SHARED_LIBRARY_SUFFIX}")
  message(FATAL_ERROR "found no shared ggml-base library; build the host with -DBUILD_SHARED_LIBS=ON, or set "
                      "GUNNEL_GGML_LIBRARY to its libggml-base${CMAKE_SHARED_LIBRARY_SUFFIX}")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${GUNNEL_GGML_SOURCE}/CMakeLists.txt)
file(READ ${GUNNEL_GGML_SOURCE}/CMakeLists.txt ggml_lists)
if(NOT ggml_lists MATCHES "GGML_VERSION_MAJOR ([0-9]+)\\).*set\\(GGML_VERSION_MINOR ([0-9]+)\\)")
  message(FATAL_ERROR "${GUNNEL_GGML_SOURCE}/CMakeLists.txt states no version; use a ggml that docs/ggml.md names")
endif()
set(ggml_series ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
math(EXPR ggml_release "${CMAKE_MATCH_1} * 100 + ${CMAKE_MATCH_2}")

find_package(Threads REQUIRED)
file(GLOB ggml_sources CONFIGURE_DEPENDS *.c ops/*.c)
add_library(ggml-gunnel MODULE ${ggml_sources})
set_target_properties(ggml-gunnel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(ggml-gunnel PRIVATE .)
target_include_directories(ggml-gunnel SYSTEM PRIVATE ${GUNNEL_GGML_SOURCE}/include ${GUNNEL_GGML_SOURCE}/src)
target_compile_definitions(ggml-gunnel PRIVATE GGML_SHARED GGML_SERIES="${ggml_series}" GGML_RELEASE=${ggml_release})
target_link_libraries(ggml-gunnel PRIVATE gunnel_core ${GUNNEL_GGML_LIBRARY} Threads::Threads)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # The host may use libgunnel too.
  target_link_options(ggml-gunnel PRIVATE LINKER:--exclude-libs,ALL)
endif()
install(TARGETS ggml-gunnel LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ggml)

if(BUILD_TESTING)
  # `make test-ggml` runs it, with ggml's CPU back end as the reference.
  string(REGEX REPLACE "ggml-base([^/]*)$" "ggml\\1" registry_library ${GUNNEL_GGML_LIBRARY})
  add_executable(test_ggml_plugin EXCLUDE_FROM_ALL tests/test_plugin.c tests/buffers.c tests/devices.c
    tests/graphs.c tests/precision.c)
  target_include_directories(test_ggml_plugin SYSTEM PRIVATE ${GUNNEL_GGML_SOURCE}/include)
  target_link_libraries(test_ggml_plugin PRIVATE test_support ${registry_library} ${GUNNEL_GGML_LIBRARY})
  # The host was built for this system's glibc, which may be newer than the environment's.
  target_link_options(test_ggml_plugin PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--allow-shlib-undefined>)
endif()
