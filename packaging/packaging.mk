# `make install` and the packages that need no build tree. Included by the Makefile.

# A Python with pip and hatchling.
WHEEL_PYTHON ?= $(test_env)/bin/python

wheel_python_ready := $(if $(filter $(test_env)/%,$(WHEEL_PYTHON)),$(test_env_ready))
version := $(shell awk '/^project/ { print $$3 }' CMakeLists.txt)
system := $(if $(filter Darwin,$(shell uname)),macos,linux)
archive := gunnel-$(version)-$(system)-$(shell uname -m)
stage := build/stage
install_copy = $(tools) node packaging/install.ts --build build --environment "$(env)"
as_nobody := $(if $(filter linux,$(system)),--owner=0 --group=0 --numeric-owner --sort=name)
write_checksums = cd dist && $(tools) cmake -E sha256sum gunnel-* > SHA256SUMS
unless_full = $(if $(GUNNEL_FULL_TESTS),,-m "not slow")
packaging_scripts = packaging/*.ts packaging/windows/*.ts

.PHONY: products install dist dist-archive dist-wheel dist-npm test-dist lint-packaging

products: environment
ifndef GUNNEL_BUILT
	@$(call cmake_build,build) --target gunnel_cli gunnel_shared
endif

install: products ## install under PREFIX (default: ~/.local), with all the libraries that it loads
	@$(install_copy) --prefix "$(PREFIX)" --root "$(DESTDIR)" --in-place --vulkan $(if $(filter 0,$(LAVAPIPE)),loader,lavapipe)
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/gunnel"

dist: dist-archive dist-wheel dist-npm ## write the archive, the wheel and the npm package into dist/
	@ls -l dist

dist-archive: products
	@rm -rf $(stage) && mkdir -p dist
	@$(install_copy) --prefix $(stage)/$(archive) --licences
	@cp docs/install.md CHANGELOG.md $(stage)/$(archive)/share/doc/gunnel/
	@tar $(as_nobody) -czf dist/$(archive).tar.gz -C $(stage) $(archive)
	@$(write_checksums)

dist-wheel: dist-archive $(wheel_python_ready)
	@GUNNEL_WHEEL_FROM="$(CURDIR)/$(stage)/$(archive)" "$(WHEEL_PYTHON)" -m hatchling build --target wheel --directory dist
	@$(write_checksums)

# npm runs `make web` itself.
dist-npm: environment
	@mkdir -p dist
	@cd web && $(tools) npm pack --loglevel=warn --pack-destination ../dist
	@$(write_checksums)

test-dist: build dist $(test_env_ready) ## test those packages; with GUNNEL_FULL_TESTS=1, as root, every way to install
	@GUNNEL_CONDA="$(conda)" $(python) -m pytest $(unless_full) tests/oracle/shipped_packages.py

lint-packaging: $(npm_ready) $(test_env_ready) ## run prettier and tsc on packaging/, and actionlint
	@$(tools) actionlint -shellcheck= .github/workflows/*.yml
	@$(tools) clang-format --dry-run --Werror packaging/*.c packaging/windows/*.c
	@$(npm_bin)/prettier --config web/package.json --log-level warn --check $(packaging_scripts)
	@$(npm_bin)/tsc -p packaging
