# Builds against an installed gunnel: cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(gunnel_examples LANGUAGES C)

find_package(gunnel 0.1 REQUIRED)
add_executable(generate generate.c)
target_link_libraries(generate PRIVATE gunnel::gunnel)
