# A project of its own: it needs ckernel's installed headers and nothing else.
cmake_minimum_required(VERSION 3.25)
project(ckernel_example LANGUAGES C)

find_path(CKERNEL_INCLUDE_DIR ckernel/backend.h REQUIRED)

add_library(example MODULE example.c)
target_include_directories(example PRIVATE "${CKERNEL_INCLUDE_DIR}")
target_link_libraries(example PRIVATE m)
set_target_properties(example PROPERTIES PREFIX "" C_STANDARD 99 C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden)
