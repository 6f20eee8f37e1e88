# What python/hatch_build.py asks of make.

.PHONY: wheel-copy

wheel-copy: products
	@$(install_copy) --prefix "$(PREFIX)" --vulkan $(if $(filter 0,$(GUNNEL_WHEEL_LAVAPIPE)),loader,lavapipe)

%/wheel-env/ready: environment.yml
	@$(create_environment)
