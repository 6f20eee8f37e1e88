# Read by llama.cpp's build. It leaves out most of the compiling, none of which the plug-in's tests would use.

function(keep_tested_models)
  set(files delta-net-base gemma3 llama openai-moe qwen3 qwen35)
  list(JOIN files | names)
  string(REPLACE - _ classes ${names})
  file(READ src/llama-model.cpp source)
  string(REGEX REPLACE "return new (llama_model_(${classes})\\()" "return  new \\1" source "${source}")
  string(REGEX REPLACE "return new llama_model_[a-z0-9_]+\\(params\\)"
         "throw std::runtime_error(\"gunnel's ggml/tests/host.cmake leaves this architecture out\")" source "${source}")
  string(REPLACE "dynamic_cast<const llama_model_dflash *>(model)" "(llama_model_dflash *)nullptr" source "${source}")
  file(WRITE ${CMAKE_BINARY_DIR}/llama-model.cpp "${source}")

  get_target_property(sources llama SOURCES)
  list(FILTER sources EXCLUDE REGEX "/models/|^llama-model.cpp$")
  list(TRANSFORM files REPLACE .+ models/\\0.cpp)
  set_property(TARGET llama PROPERTY SOURCES ${sources} ${files} ${CMAKE_BINARY_DIR}/llama-model.cpp)
endfunction()

# llama.cpp compiles only its models as a unity build. The other files also share most of their headers.
function(join_llama_sources)
  file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/src/llama*.cpp ${CMAKE_CURRENT_SOURCE_DIR}/src/unicode*.cpp)
  list(FILTER sources EXCLUDE REGEX dsv4) # it repeats a name of another file
  set_source_files_properties(${sources} TARGET_DIRECTORY llama PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF)
  set_property(TARGET llama PROPERTY UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Among llama.cpp's tools, it would need their common library to be configured.
function(add_rpc_server)
  add_executable(ggml-rpc-server tools/rpc/rpc-server.cpp)
  target_link_libraries(ggml-rpc-server PRIVATE ggml)
endfunction()

cmake_language(DEFER CALL keep_tested_models)
cmake_language(DEFER CALL join_llama_sources)
cmake_language(DEFER CALL add_rpc_server)
