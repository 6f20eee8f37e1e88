# Read by the build of llama-cpp-python, which would otherwise spend minutes on a library that Python never loads.
set(LLAMA_BUILD_COMMON OFF)
