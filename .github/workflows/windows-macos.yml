# Untried: nobody has run this workflow yet, so expect to adjust it.
name: Windows and macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash -el {0}

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-latest
            compiler: c-compiler
            prefix: $CONDA_PREFIX
            cc: clang
            packages: libedit
            rust: aarch64-apple-darwin
          - os: windows-latest
            compiler: gcc
            prefix: $CONDA_PREFIX/Library
            cc: gcc
            rust: x86_64-pc-windows-gnu # as the C code is built with MinGW
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: 1.96.0-${{ matrix.rust }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: gunnel
          condarc: "channels: [conda-forge]"
          create-args: >-
            ${{ matrix.compiler }} ${{ matrix.packages }} cmake ninja pkg-config cmocka jansson libcurl libutf8proc
            libmicrohttpd libuv nodejs openssl pcre2 webgpu-headers wgpu-native=27
            libjpeg-turbo libpng libwebp-base zlib libsndfile mpg123 soxr
      - run: rustup toolchain install --profile minimal --no-self-update "$RUSTUP_TOOLCHAIN"
      - name: Build
        run: |
          cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="${{ matrix.prefix }}" -DCMAKE_C_COMPILER=${{ matrix.cc }}
          cmake --build build --target gunnel_cli test_gpu test_gpu_ranking test_gpu_settings
      - name: List the devices
        run: build/gunnel devices
      - name: Test the device layer
        run: ctest --test-dir build --output-on-failure --no-tests=error -R '^test_gpu(_ranking|_settings)?$'
