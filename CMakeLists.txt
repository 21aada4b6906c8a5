cmake_minimum_required(VERSION 3.25)
project(ckernel VERSION 0.2.0 DESCRIPTION "Transformer engine for CPUs" LANGUAGES C CXX)

option(CKERNEL_WERROR "Treat compiler warnings as errors" OFF)
option(CKERNEL_WIDE_BACKENDS "Build avx512, amx and their emulations" ON)
set(CKERNEL_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Sanitizers.cmake)

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json program_options)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)

add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(backends)
add_subdirectory(apps)
add_subdirectory(python)
include(cmake/Install.cmake)

if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  # All other tests start programs, which a cross build cannot.
  if(CMAKE_CROSSCOMPILING)
    add_subdirectory(tests/backends/neon)
  else()
    add_subdirectory(tests)
  endif()
endif()
