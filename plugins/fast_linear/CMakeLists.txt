# A project of its own: it needs ckernel's installed headers, and GCC or Clang.
cmake_minimum_required(VERSION 3.25)
project(ckernel_fast_linear LANGUAGES C)

find_path(CKERNEL_INCLUDE_DIR ckernel/layouts.h REQUIRED)
include_directories("${CKERNEL_INCLUDE_DIR}")

add_library(first MODULE first_try.c)
add_library(fast MODULE table.c plan.c panels.c multiply.c)
set_target_properties(first fast PROPERTIES PREFIX "" C_STANDARD 99 C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden)

# Only this file gets wide instructions, as the entry point runs on every CPU. table.c declares the same.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(multiply.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
endif()
