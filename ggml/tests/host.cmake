# Read by the build of llama-cpp-python, which would otherwise spend minutes on a library that Python never loads.
set(LLAMA_BUILD_COMMON OFF)

# llama.cpp compiles only its models as a unity build. The other files also share most of their headers.
function(join_llama_sources)
  file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/src/llama-*.cpp)
  list(FILTER sources EXCLUDE REGEX dsv4) # it repeats a name of another file
  set_source_files_properties(${sources} TARGET_DIRECTORY llama PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF)
endfunction()
cmake_language(DEFER CALL join_llama_sources)
