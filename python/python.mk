# What python/hatch_build.py asks of make.

.PHONY: library

library: environment
ifndef GUNNEL_BUILT
	@$(call cmake_build,build) --target gunnel_shared
endif

%/wheel-env/ready: environment.yml
	@$(create_environment)
