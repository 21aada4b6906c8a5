# A project of its own, which uses an installed ckernel.
cmake_minimum_required(VERSION 3.25)
project(ckernel_examples LANGUAGES C)

find_package(ckernel REQUIRED)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE ckernel::ckernel)
