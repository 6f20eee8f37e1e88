# The libraries that the Windows package takes ready-made from conda-forge. CMakeLists.txt here has the others.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libcurl
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - openssl
  - pcre2
  - zlib
