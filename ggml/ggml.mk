# Tests the ggml plug-in inside llama-cpp-python, which is built from its source package with the system's C++ compiler.

host_version := 0.3.38
host := build/ggml-host
host_source := $(CURDIR)/$(host)/llama_cpp_python-$(host_version)
host_options := -DLLAVA_BUILD=OFF -DGGML_OPENMP=OFF -DGGML_LLAMAFILE=OFF -DGGML_CPU_REPACK=OFF -DGGML_CCACHE=OFF \
                -DCMAKE_C_FLAGS_RELEASE=-O1 -DCMAKE_CXX_FLAGS_RELEASE=-O0 \
                -DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/ggml/tests/host.cmake
# The C compiler comes from the same folder, as one from conda-forge does not link with it.
host_compiler = $(or $(shell command -v c++),$(error llama-cpp-python needs a C++ compiler; install g++ or clang))
with_plugin = GGML_BACKEND_PATH="$$(find "$(CURDIR)/$(host)/prefix" -name libggml-gunnel.so)" \
              GALLIVM_PERF=nopt LD_PRELOAD="$(wildcard $(CURDIR)/build/tests/libquick_compiler.so)"
plugin_files = $(shell find ggml -name '*.[ch]')

.PHONY: ggml-host test-ggml

ggml-host: $(host)/ready-$(host_version)

test-ggml: build ggml-host ## build, lint and test the ggml plug-in, inside llama-cpp-python
	@$(tools) cmake --log-level=WARNING -B build -DGUNNEL_GGML_SOURCE="$(host_source)/vendor/llama.cpp/ggml" \
	    -DGUNNEL_GGML_LIBRARY="$$(find "$(CURDIR)/$(host)/site/llama_cpp/lib" -name libggml-base.so -o -name libggml-base.dylib)"
	@$(tools) cmake --build build --target ggml-gunnel test_ggml_plugin
	@$(tools) cmake --install build --component ggml --prefix $(host)/prefix
	@$(with_plugin) build/ggml/test_ggml_plugin
	@$(with_plugin) GUNNEL_LIMITS=kernels=gpu CMOCKA_TEST_FILTER='tensor_cores*' build/ggml/test_ggml_plugin
	@$(with_plugin) PYTHONPATH=$(host)/site $(python) -m pytest tests/oracle/plugin_in_llama_cpp.py
	@printf '%s\n' $(filter %.c,$(plugin_files)) | $(tools) xargs -n 4 -P $(jobs) clang-tidy --quiet -p build

$(host)/ready-$(host_version): | $(env_ready) $(test_env_ready)
	rm -rf $(host)
	@$(python) -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest $(host) \
	    llama-cpp-python==$(host_version)
	@tar -xzf $(host_source).tar.gz -C $(host)
	@CC="$(dir $(host_compiler))cc" CXX="$(host_compiler)" CMAKE_ARGS="$(host_options)" \
	    $(python) -m pip install --quiet --no-deps --no-cache-dir --target $(host)/site $(host_source) diskcache
	@touch $@
