# What gunnel needs to build and run. `make` installs it into .env.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cmake>=3.24
  - cmocka
  - jansson
  - libcurl
  - libedit
  - libjpeg-turbo
  - libmicrohttpd
  - libpng
  - libutf8proc
  - libuv
  - libvulkan-loader  # Linux only
  - libwebp-base
  - mesa-lavapipe  # Linux only
  - ninja
  - nodejs>=22
  - openssl
  - pcre2
  - pkg-config
  - rust=1.96
  - vulkan-headers  # Linux only
  - webgpu-headers
  - wgpu-native=27
  - zlib
