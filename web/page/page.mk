# The chat page. Included by the Makefile.

PORT ?= 8737
page_ready := web/page/node_modules/.ready

.PHONY: page demo test-page lint-page format-page

page: web $(page_ready) ## build the chat page into web/page/dist
	@node web/page/build.js

demo: page ## serve the chat page on 127.0.0.1:PORT
	@node web/page/serve.js $(PORT)

test-page: page build $(test_env_ready) ## test the chat page in Chromium; with GUNNEL_FULL_TESTS=1, in Firefox too
	@test -n "$$CHROMIUM" || command -v chromium >/dev/null || web/apt-install chromium
	@test -z "$$GUNNEL_FULL_TESTS" || test -n "$$FIREFOX" || command -v firefox-esr firefox >/dev/null || web/apt-install firefox-esr libvulkan1
	@$(tools) GUNNEL_ENV="$(env)" node --test --test-reporter=spec web/page/tests/all.js

page_scripts = web/page/src web/page/tests/*.js web/page/*.js
page_prettier = $(npm_bin)/prettier --config web/package.json --log-level warn $(page_scripts) web/page/styles

lint-page: web $(page_ready) ## run prettier, ESLint and tsc on the chat page
	@$(page_prettier) --check
	@$(npm_bin)/eslint --config web/eslint.config.js --max-warnings 0 $(page_scripts)
	@$(npm_bin)/tsc -p web/page

format-page: $(npm_ready) ## rewrite the chat page in the project's layout
	@$(page_prettier) --write

# esbuild's binary comes as a package of its own, and needs no install script.
$(page_ready): web/page/package.json
	@cd web/page && npm install --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@
