# Tests the ggml plug-in inside llama-cpp-python, which is built from its source package with the system's C++ compiler.

host_version := 0.3.38
host := build/ggml-host
host_source := $(CURDIR)/$(host)/llama_cpp_python-$(host_version)
host_options := -DBUILD_SHARED_LIBS=ON -DGGML_RPC=ON -DGGML_RPC_RDMA=OFF \
                $(foreach part,APP COMMON EXAMPLES SERVER TESTS TOOLS,-DLLAMA_BUILD_$(part)=OFF) \
                $(foreach part,ALL_WARNINGS CCACHE CPU_REPACK LLAMAFILE OPENMP,-DGGML_$(part)=OFF) -DLLAMA_ALL_WARNINGS=OFF \
                -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O0 "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -w" \
                -DCMAKE_PROJECT_llama.cpp_INCLUDE="$(CURDIR)/ggml/tests/host.cmake"
host_programs := $(CURDIR)/$(host)/build/bin
# The C compiler comes from the same folder, as one from conda-forge does not link with it.
host_compiler = $(or $(shell command -v c++),$(error llama-cpp-python needs a C++ compiler; install g++ or clang))
with_plugin = GGML_BACKEND_PATH="$$(find "$(CURDIR)/$(host)/prefix" -name libggml-gunnel.so)" \
              GALLIVM_PERF=nopt LD_PRELOAD="$(wildcard $(CURDIR)/build/tests/libquick_compiler.so)"
plugin_files = $(shell find ggml -name '*.[ch]')

.PHONY: ggml-host test-ggml

ggml-host: $(host)/ready-$(host_version)

test-ggml: build ggml-host ## build, lint and test the ggml plug-in, inside llama-cpp-python
	@$(tools) cmake --log-level=WARNING -B build -DGUNNEL_GGML_SOURCE="$(host_source)/vendor/llama.cpp/ggml" \
	    -DGUNNEL_GGML_LIBRARY="$$(find "$(host_programs)" -name libggml-base.so -o -name libggml-base.dylib)"
	@$(tools) cmake --build build --target ggml-gunnel test_ggml_plugin
	@$(tools) cmake --install build --component ggml --prefix $(host)/prefix
	@$(with_plugin) build/ggml/test_ggml_plugin
	@$(with_plugin) GUNNEL_LIMITS=kernels=gpu CMOCKA_TEST_FILTER='tensor_cores*' build/ggml/test_ggml_plugin
	@$(with_plugin) PYTHONPATH="$(host)/site:$(host_source)" LLAMA_CPP_LIB_PATH="$(host_programs)" \
	    $(python) -m pytest $(unless_full) tests/oracle/plugin_*.py
	@printf '%s\n' $(filter %.c,$(plugin_files)) | $(tools) xargs -n 4 -P $(jobs) clang-tidy --quiet -p build

$(host)/ready-$(host_version): | $(env_ready) $(test_env_ready)
	rm -rf $(host)
	@$(python) -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(host) \
	    llama-cpp-python==$(host_version)
	@$(python) -m pip install --quiet --no-deps --root-user-action ignore --target $(host)/site diskcache
	@tar -xzf $(host_source).tar.gz -C $(host) --exclude .git --exclude '*.gguf'
	@$(tools) cmake --log-level=ERROR -G Ninja -S "$(host_source)/vendor/llama.cpp" -B $(host)/build $(host_options) \
	    -DCMAKE_C_COMPILER="$(dir $(host_compiler))cc" -DCMAKE_CXX_COMPILER="$(host_compiler)"
	@$(tools) cmake --build $(host)/build --target llama ggml-rpc-server -- --quiet
	@touch $@
