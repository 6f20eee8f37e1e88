# The Windows package, cross-built on Debian with MinGW and tested under Wine. Included by the Makefile.

WINDOWS_CFLAGS ?= -O2

windows := build-windows
windows_archive := gunnel-$(version)-windows-x86_64
windows_tools := gcc-mingw-w64-x86-64-win32 dpkg-dev
wine_tools := wine wine64 xvfb
windows_cmake = $(tools) cmake --log-level=ERROR -G Ninja --toolchain "$(CURDIR)/packaging/windows/toolchain.cmake" \
    -DWINDOWS_ROOT="$(CURDIR)/$(windows)" -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE="$(WINDOWS_CFLAGS) -DNDEBUG"

.PHONY: dist-windows test-windows

dist-windows: $(windows)/ready ## cross-build gunnel.exe and its libraries into a zip in dist/
	@$(windows_cmake) -S packaging/windows -B $(windows)/libraries -DNATIVE_INCLUDE="$(env)/include"
	@$(tools) cmake --build $(windows)/libraries -- --quiet
	@$(tools) cmake --install $(windows)/libraries --strip --prefix $(windows)/built >/dev/null
	@$(windows_cmake) -S . -B $(windows)/gunnel -DGUNNEL_RUST=OFF -DBUILD_TESTING=OFF -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
	@$(tools) cmake --build $(windows)/gunnel --target gunnel_cli -- --quiet
	@$(tools) node packaging/windows/gather.ts $(windows) "$(env)" $(windows)/$(windows_archive)
	@mkdir -p dist && cd $(windows) && $(tools) cmake -E tar cf ../dist/$(windows_archive).zip --format=zip $(windows_archive)
	@$(write_checksums)

test-windows: build dist-windows $(test_env_ready) ## run that zip under Wine
	@web/apt-install $(wine_tools)
	@$(python) -m pytest $(unless_full) tests/oracle/shipped_windows.py

$(windows)/ready: packaging/windows/environment.yml packaging/windows/requirements.txt | $(env_ready) $(wheel_python_ready)
	@web/apt-install $(windows_tools)
	@rm -rf $(windows)
	@DEBIAN_RELEASE=trixie web/fetch-sources $(windows)/sources jansson libmicrohttpd libsoxr libuv1 mpg123 utf8proc
	@CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 "$(conda)" env create --quiet --yes --prefix "$(CURDIR)/$(windows)/conda" --file $<
	@"$(WHEEL_PYTHON)" -m pip install --quiet --no-deps --no-compile --root-user-action ignore --only-binary :all: --platform win_amd64 \
	    --target $(windows)/wheels --requirement packaging/windows/requirements.txt
	@touch $@
