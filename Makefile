# Sets up the dependencies with conda-forge and drives CMake. `make help` lists the targets.

# To use environments that exist already, name them: make GUNNEL_ENV=/path GUNNEL_TEST_ENV=/path
GUNNEL_ENV ?= .env
GUNNEL_TEST_ENV ?= .env-test
PREFIX ?= $(HOME)/.local
MODEL = hf:HuggingFaceTB/SmolLM2-135M-Instruct
PROMPT = What is the capital of France?
export PROMPT

env := $(abspath $(GUNNEL_ENV))
test_env := $(abspath $(GUNNEL_TEST_ENV))
env_ready := $(if $(filter .env,$(GUNNEL_ENV)),.env/ready)
test_env_ready := $(if $(filter .env-test,$(GUNNEL_TEST_ENV)),.env-test/ready)
clients_ready := tests/clients/node_modules/.ready
dawn_ready := tests/dawn/node_modules/.package-lock.json
conda := $(firstword $(shell command -v micromamba || command -v mamba || command -v conda) \
                     $(MAMBA_EXE) $(CONDA_EXE))
jobs := $(shell getconf _NPROCESSORS_ONLN)
tools := PATH="$(env)/bin:$(test_env)/bin:$$PATH" PKG_CONFIG_PATH="$(env)/lib/pkgconfig"
# Modules are installed uncompiled, so each test run would otherwise compile again the thousands that it imports.
unexport PYTHONDONTWRITEBYTECODE
python := $(tools) "$(test_env)/bin/python"
pytest := $(python) -m pytest --numprocesses $(jobs) --maxprocesses 4 --dist loadfile --no-loadscope-reorder
mostly_shaders := 'portability|test_ops|test_tuning'
# The others mostly run shaders too, and the server's tests reach the scheduler in a part of the time.
long_with_sanitizers := $(mostly_shaders)$(if $(GUNNEL_FULL_TESTS),,'|test_(scheduler|plan|quant$$|windows|tensor_functions)')
ctest := $(tools) ctest --output-on-failure --no-tests=error --parallel $(jobs) --test-dir
c_files = $(shell find include src apps bench examples tests -name '*.[ch]')

.PHONY: environment test-environment build build-sanitize run test test-portability test-full test-sanitize test-soak \
        lint lint-quick lint-tidy format clean help
.NOTPARALLEL:

build: environment ## build build/gunnel
ifndef GUNNEL_BUILT
	@$(call cmake_build,build)
endif

environment: $(env_ready)

test-environment: $(test_env_ready) $(dawn_ready) $(clients_ready)

build-sanitize: environment
	@$(call cmake_build,build-sanitize,-DGUNNEL_SANITIZE=ON)

run: environment ## answer PROMPT with MODEL
	@$(call cmake_build,build) --target gunnel_cli
	@build/gunnel run "$(MODEL)" -p "$$PROMPT"

test: build test-environment ## run the C tests, and the tests against other implementations
	@$(ctest) build --exclude-regex $(mostly_shaders)
	@$(pytest) -m "not slow and not soak" --ignore tests/oracle/test_shaders.py

test-portability: build test-environment ## run the kernel checks for each kernel set, under other GPUs' limits, and on other software adapters
	@$(ctest) build --tests-regex $(mostly_shaders)
	@$(python) -m pytest -m "not slow" tests/oracle/test_shaders.py

test-full: build test-environment ## both, with the tests that take minutes without a GPU
	@GUNNEL_FULL_TESTS=1 $(ctest) build
	@$(pytest)

# The driver allocates millions of times, and ASan would keep a long trace and fresh pages for each. Looking for
# stack frames that outlive their function would nearly double the time.
test-sanitize: export ASAN_OPTIONS ?= malloc_context_size=8:quarantine_size_mb=16:detect_stack_use_after_return=0
test-sanitize: build-sanitize test-environment ## run the C, command-line and server tests under ASan and UBSan
	@$(ctest) build-sanitize --exclude-regex $(long_with_sanitizers)
	@GUNNEL=build-sanitize/gunnel $(pytest) -m "not slow and not soak" tests/oracle/test_cli_*.py tests/oracle/test_same_events.py \
	    $(filter-out %_schemas.py %_nginx.py,$(wildcard tests/oracle/test_server_*.py))

test-soak: build $(test_env_ready) ## send 1,280 mixed requests to three models that take turns, and watch the server's memory
	@$(python) -m pytest -m soak tests/oracle/test_server_soak.py

lint: lint-quick lint-tidy ## run clang-format, clang-tidy, rustfmt, clippy, ruff and mypy

lint-quick: build $(test_env_ready)
	@$(tools) clang-format --dry-run --Werror $(c_files) $(plugin_files)
	@$(tools) cmake --build build --target lint_rust
	@$(python) -m ruff format --check
	@$(python) -m ruff check
	@$(python) -m mypy

lint-tidy: build $(test_env_ready)
	@printf '%s\n' $(filter %.c,$(c_files)) | \
	    $(tools) xargs -n 4 -P $(jobs) clang-tidy --quiet -p build

format: environment $(test_env_ready) ## rewrite the code in the project's layout
	@$(tools) clang-format -i $(c_files) $(plugin_files)
	@cd src/gpu/wgpu && $(tools) cargo fmt
	@$(python) -m ruff format

clean: ## remove what was built; the environments stay
	rm -rf build build-cargo build-sanitize build-web build-windows dist web/dist web/page/dist

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(filter-out %.d,$(MAKEFILE_LIST)) | awk -F'|' '{ printf "make %-18s%s\n", $$1, $$2 }'

include ggml/ggml.mk
include python/python.mk
include web/web.mk
include web/page/page.mk
include packaging/packaging.mk
include packaging/windows/windows.mk

.env/ready: environment.yml
	@$(create_environment)

.env-test/ready: tests/environment.yml
	@$(create_environment)

$(dawn_ready): tests/dawn/package-lock.json | $(test_env_ready)
	@$(tools) npm ci --silent --ignore-scripts --prefix tests/dawn

$(clients_ready): tests/clients/package.json | $(test_env_ready)
	@cd tests/clients && $(tools) npm install --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@

# The tests import few of the Python modules that pip would compile.
define create_environment
	test -n "$(conda)" || { \
	    echo "gunnel takes its dependencies from conda-forge, but micromamba, mamba and conda are all missing."; \
	    echo "Install one (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html),"; \
	    echo "or build with plain CMake and your system's libraries, as docs/building.md describes."; \
	    exit 1; } >&2
	echo "Installing the packages of $< into $(@D); this happens once."
	rm -rf $(@D)
	$(if $(filter Linux,$(shell uname)),cat,grep -v 'Linux only') $< | \
	    sed 's/linux-64/linux-$(patsubst x86_64,64,$(shell uname -m))/' > $(@D).yml
	PIP_COMPILE=0 "$(conda)" env create --quiet --yes --prefix "$(abspath $(@D))" --file $(@D).yml
	mv $(@D).yml $@
endef

# CMake remembers where it found each library, so a build folder starts afresh when the environment is another one.
define cmake_build
	test -x "$(env)/bin/cmake" || { echo "$(env) holds no environment made from environment.yml" >&2; exit 1; }
	grep -qsxF "$(env)" $(1)/environment || { \
	    $(tools) cmake --fresh --log-level=WARNING -S . -B $(1) -G Ninja -DCMAKE_PREFIX_PATH="$(env)" \
	        -DCMAKE_C_COMPILER="$(env)/bin/cc" -DCMAKE_INSTALL_LIBDIR=lib $(2) && echo "$(env)" > $(1)/environment; }
	@$(tools) cmake --build $(1)
endef
