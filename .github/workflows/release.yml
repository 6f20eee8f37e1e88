# Untried: this workflow passes actionlint, but nobody has run it, so expect to adjust it.
# A tag such as v0.2.0 makes a draft release and publishes the chat page. A run by hand only builds the packages.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive-and-wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0" # as in the wheel's tag
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install hatchling
      - run: make dist-archive dist-wheel WHEEL_PYTHON="$(command -v python)"
      - name: Start both, without the build's environment
        run: |
          rm -rf .env build
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
          "$RUNNER_TEMP"/gunnel-*/bin/gunnel pull hf:HuggingFaceTB/SmolLM2-135M-Instruct
          python -m pip install dist/*.whl
          python -c "import gunnel; print(gunnel.devices())"
      - uses: actions/upload-artifact@v4
        with:
          name: package-${{ matrix.os }}
          path: dist/gunnel-*

  # Their compilers and their libraries' sources are Debian's.
  windows-npm-and-page:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends binutils bzip2 ca-certificates git make xz-utils
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: make dist-windows dist-npm page
      - uses: actions/upload-artifact@v4
        with:
          name: package-windows-and-npm
          path: dist/gunnel-*
      - uses: actions/upload-pages-artifact@v4
        with:
          path: web/page/dist

  answer-on-windows:
    needs: windows-npm-and-page
    runs-on: windows-2025
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: package-windows-and-npm
      - run: |
          7z x gunnel-*.zip
          ./gunnel-*/gunnel.exe devices
          ./gunnel-*/gunnel.exe run hf:HuggingFaceTB/SmolLM2-135M-Instruct "What is the capital of France?" \
              --temp 0 -n 10 | grep Paris

  release:
    if: github.ref_type == 'tag'
    needs: [archive-and-wheel, answer-on-windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: package-*
          merge-multiple: true
      - name: Check that the tag is the version
        run: test -f "gunnel-${GITHUB_REF_NAME#v}.tgz"
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum gunnel-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." gunnel-* SHA256SUMS

  # In the repository's settings, Pages must come from Actions, and the github-pages environment must allow tags.
  page:
    if: github.ref_type == 'tag'
    needs: release
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
