# The npm package in web/: the C core as WebAssembly, and the TypeScript around it. Included by the Makefile.

WASM_CC ?= clang-19
WASI_SYSROOT ?= /usr
# A folder with the unpacked releases of the three, as jansson/, pcre2/ and utf8proc/.
WASM_SOURCES ?= build-web/sources

wasm_tools := clang-19 lld-19 libclang-rt-19-dev-wasm32 wasi-libc dpkg-dev
wasm_ready := build-web/include/ready
npm_ready := web/node_modules/.ready
npm_bin := web/node_modules/.bin

wasm_target := --target=wasm32-wasi --sysroot=$(WASI_SYSROOT) -mbulk-memory -msimd128 -mnontrapping-fptoint
wasm_includes := -isystem build-web/include -isystem $(WASM_SOURCES)/jansson/src -isystem $(WASM_SOURCES)/utf8proc \
                 -DUTF8PROC_STATIC -DPCRE2_STATIC
wasm_flags := $(wasm_target) $(wasm_includes) -std=c11 -Iinclude -Isrc -DGNL_VERSION='""' \
              -Wall -Wextra -Wshadow -Wvla
wasm_library_flags := $(wasm_target) $(wasm_includes) -Os -w -DNDEBUG -DHAVE_STDINT_H -DHAVE_UNISTD_H

# Whole folders are left out: those that need an operating system, and the tools that the package does not offer. Of the
# rest, the linker keeps what web/core reaches. Downloads are JavaScript's, but for the choice among a repository's files.
wasm_left_out := audio native decoders platform webgpu hub check tensor tune profile strided translation responses anthropic ollama
wasm_core = $(shell find src -name '*.c' $(wasm_left_out:%=! -path '*/%/*')) src/hub/choice.c src/hub/job.c \
            $(wildcard web/core/*.c)
wasm_jansson := dump error hashtable hashtable_seed load memory pack_unpack strbuffer strconv utf value
wasm_pcre2 := auto_possess chartables compile context error extuni find_bracket match match_data newline ord2utf \
              pattern_info script_run string_utils study tables ucd valid_utf xclass
wasm_libraries := build-web/utf8proc.o $(wasm_jansson:%=build-web/jansson_%.o) $(wasm_pcre2:%=build-web/pcre2_%.o)

# gunnel-full.wasm has all of that. gunnel.wasm only chats: it lacks web/core/full/ and these shaders, and has its own
# copy of each file that asks for GNL_CHAT_ONLY.
wasm_full_shaders := (^|/)(vision|speech)/|low_rank|distance_biases|^quant/iq[123]
wasm_no_shaders := ^(tensor|profile|gpu)/|/strided/
wasm_twice := $(shell grep -l -e GNL_CHAT_ONLY -e VISION_IS_BUILT $(wasm_core))
wasm_full := $(patsubst %.c,build-web/%.o,$(wasm_core) $(wildcard web/core/full/*.c)) build-web/shaders.o
wasm_chat := $(patsubst %.c,build-web/%.o,$(filter-out $(wasm_twice),$(wasm_core)) $(wasm_twice:%=chat/%)) \
             build-web/chat/shaders.o
wasm_own = $(wildcard web/core/*.[ch] web/core/full/*.[ch])
web_entries := index node worker pace # the last for its test
web_scripts = web/src web/tests web/unicode/run.js web/eslint.config.js $(wildcard bench/web/*.js)

.PHONY: web test-web lint-web format-web

web: $(wasm_ready) $(npm_ready) ## build the npm package in web/
	@$(MAKE) --no-print-directory -s -j$(jobs) -f web/web.mk cmake='$(env)/bin/cmake' web/dist/LICENSES.txt

test-web: web build $(test_env_ready) ## test the npm package in Chromium, Firefox and Node
	@web/apt-install chromium firefox-esr libvulkan1
	@$(tools) GUNNEL_ENV="$(env)" GUNNEL_TUNING=off LD_PRELOAD="$(wildcard $(CURDIR)/build/tests/libquick_compiler.so)" \
	    node --test --test-concurrency=2 --test-reporter=spec web/tests/*.test.js
	@GUNNEL_TEST_NODE=1 GUNNEL_ENV="$(env)" $(python) -m pytest -q tests/oracle/test_same_events.py -k test_node

lint-web: web $(test_env_ready) ## run prettier, ESLint, tsc and the C linters on web/
	@$(npm_bin)/prettier --config web/package.json --log-level warn --check $(web_scripts)
	@$(npm_bin)/eslint --config web/eslint.config.js --max-warnings 0 $(web_scripts)
	@$(npm_bin)/tsc -p web --noEmit
	@$(tools) clang-format --dry-run --Werror $(wasm_own) web/unicode/*.c
	@$(tools) clang-tidy --quiet $(filter %.c,$(wasm_own)) -- $(wasm_flags) -Wno-deprecated \
	    -resource-dir "$$($(WASM_CC) -print-resource-dir)"

format-web: $(npm_ready) ## rewrite web/ in the project's layout
	@$(npm_bin)/prettier --config web/package.json --log-level warn --write $(web_scripts)
	@$(tools) clang-format -i $(wasm_own) web/unicode/*.c

# When npm packs or installs the package, its own options come down through the environment.
$(npm_ready): web/package.json
	@cd web && npm install --include=dev --no-dry-run --no-global --no-audit --no-fund --loglevel=error
	@touch $@

$(wasm_ready): | $(env_ready)
	@test "$(WASM_CC) $(WASM_SOURCES)" != "clang-19 build-web/sources" || web/apt-install $(wasm_tools)
	@test -d $(WASM_SOURCES)/utf8proc || web/fetch-sources $(WASM_SOURCES)
	@mkdir -p $(@D)
	@cp $(WASM_SOURCES)/jansson/android/jansson_config.h $(@D)/
	@touch $(@D)/jansson_private_config.h
	@cp $(WASM_SOURCES)/pcre2/src/pcre2.h.generic $(@D)/pcre2.h
	@cp $(WASM_SOURCES)/pcre2/src/config.h.generic $(@D)/config.h
	@cp $(WASM_SOURCES)/pcre2/src/pcre2_chartables.c.dist $(WASM_SOURCES)/pcre2/src/pcre2_chartables.c
	@touch $@

# The rest runs in a make of its own, since the Makefile allows no parallel jobs.

# Node prints the whole line that an uncaught error came from, so lines are kept short. The strings which that
# breaks are joined again, or bundlers would miss the worker's URL.
web/dist/index.js: web/web.mk $(wildcard web/src/*.ts) web/tsconfig.json $(npm_ready)
	rm -f web/dist/*.js web/dist/*.ts web/dist/LICENSES.txt
	$(npm_bin)/tsc -p web --emitDeclarationOnly
	$(npm_bin)/esbuild $(web_entries:%=web/src/%.ts) --outdir=web/dist --bundle --splitting --minify --format=esm \
	    --line-limit=100 --target=es2022 --packages=external '--external:node:*' --log-level=warning
	sed -i -z -E 's/([^\\])\\\n/\1/g' web/dist/*.js

# The package carries the notices of what is compiled into it. They come last, and so mark it as whole:
# web/.run-make-web-first/.npmignore is a link to them, and npm packs nothing while it cannot read an ignore file. That
# holds even under --ignore-scripts, which skips the build.
web/dist/LICENSES.txt: LICENSE web/dist/gunnel.wasm web/dist/gunnel-full.wasm web/dist/index.js
	tail -n +1 LICENSE > $@
	cd $(WASM_SOURCES) && tail -n +1 jansson/LICENSE pcre2/LICENCE* utf8proc/LICENSE.md >> "$(CURDIR)/$@"

web/dist/gunnel.wasm: $(wasm_chat) $(wasm_libraries)
web/dist/gunnel-full.wasm: $(wasm_full) $(wasm_libraries)
web/dist/gunnel.wasm web/dist/gunnel-full.wasm:
	mkdir -p $(@D)
	$(WASM_CC) $(wasm_target) -mexec-model=reactor -o $@ $^ \
	    -Wl,-O2,--strip-all,--compress-relocations,--stack-first,-z,stack-size=2097152,--export=malloc,--export=free

# Weights and text pass through these, so they are built for speed. A vocabulary is read only once.
wasm_hot := src/quant/% src/tokenizer/% src/grammar/matcher.c %/spectrogram.c %/resize.c
wasm_cold := $(patsubst %,src/tokenizer/%.c,from_folder from_gguf markers pre_tokenizers tokenizer tokenizer_json)
wasm_optimize = $(if $(filter $(wasm_hot),$(filter-out $(wasm_cold),$<)),-O2,-Oz -flto)

build-web/%.o: %.c web/web.mk
	mkdir -p $(@D)
	$(WASM_CC) $(wasm_flags) $(wasm_optimize) -MMD -MP -c $< -o $@

build-web/chat/%.o: %.c web/web.mk
	mkdir -p $(@D)
	$(WASM_CC) $(wasm_flags) $(wasm_optimize) -DGNL_CHAT_ONLY -MMD -MP -c $< -o $@

build-web/chat/shaders.o: wasm_no_shaders := $(wasm_no_shaders)|$(wasm_full_shaders)
build-web/shaders.o build-web/chat/shaders.o: $(shell find src -name '*.wgsl') cmake/embed_shaders.cmake web/web.mk
	mkdir -p $(@D)
	$(cmake) -DROOT="$(CURDIR)/src" -DOUTPUT=$(@:.o=.c) -DCOMPACT=ON '-DLEAVE_OUT=$(wasm_no_shaders)' -P cmake/embed_shaders.cmake
	$(WASM_CC) $(wasm_flags) -c $(@:.o=.c) -o $@

build-web/include/packed_unicode.h: web/unicode/pack.c
	$(WASM_CC) $(wasm_library_flags) $< -o build-web/pack.wasm
	node --no-warnings web/unicode/run.js build-web/pack.wasm > $@.part
	mv $@.part $@

# A copy, since a file looks for its includes beside itself first.
build-web/utf8proc.o: $(WASM_SOURCES)/utf8proc/utf8proc.c web/unicode/utf8proc_data.c build-web/include/packed_unicode.h
	cp $< build-web/utf8proc.c
	$(WASM_CC) -Iweb/unicode $(wasm_library_flags) -c build-web/utf8proc.c -o $@

build-web/jansson_%.o: $(WASM_SOURCES)/jansson/src/%.c
	$(WASM_CC) $(wasm_library_flags) -Dgetpid\(\)=0 -UHAVE_UNISTD_H -c $< -o $@

build-web/pcre2_%.o: $(WASM_SOURCES)/pcre2/src/pcre2_%.c
	$(WASM_CC) $(wasm_library_flags) -DHAVE_CONFIG_H -DHAVE_MEMMOVE -DSUPPORT_UNICODE -DPCRE2_CODE_UNIT_WIDTH=8 -c $< -o $@

-include $(wildcard $(sort $(wasm_full:.o=.d) $(wasm_chat:.o=.d)))
