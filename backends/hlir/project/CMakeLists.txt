# Builds `model`, which compiles a ckernel graph for an Enflame device and runs it.
cmake_minimum_required(VERSION 3.10)
project(model CXX)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

include(model.cmake)
set(TOPS_CXX11_ABI 0 CACHE STRING "The _GLIBCXX_USE_CXX11_ABI that libdtu_sdk was built with")

# Releases of the SDK differ in the names of these folders.
find_path(HLIR_BUILDER_DIR hlir_builder.h HINTS "${TOPS_INCLUDE}" PATH_SUFFIXES hlir/builder hlir_builder)
find_path(TOPS_GRAPH_DIR tops_graph_compiler.h HINTS "${TOPS_INCLUDE}"
  PATH_SUFFIXES tops_graph_compiler dtu_compiler)
find_path(TOPS_RUNTIME_DIR tops/tops_ext.h HINTS "${TOPS_INCLUDE}" /opt/tops/include)
find_library(DTU_SDK_LIBRARY dtu_sdk)
find_library(TOPSRT_LIBRARY topsrt HINTS /opt/tops/lib)
foreach(part HLIR_BUILDER_DIR TOPS_GRAPH_DIR TOPS_RUNTIME_DIR DTU_SDK_LIBRARY TOPSRT_LIBRARY)
  if(NOT ${part})
    message(FATAL_ERROR "Enflame's SDK was not found: set TOPS_INCLUDE and CMAKE_LIBRARY_PATH, or ${part}")
  endif()
endforeach()

add_executable(model device.cpp main.cpp model.cpp runner.cpp ${step_sources})
target_compile_definitions(model PRIVATE _GLIBCXX_USE_CXX11_ABI=${TOPS_CXX11_ABI})
target_include_directories(model SYSTEM PRIVATE
  "${TOPS_INCLUDE}" "${HLIR_BUILDER_DIR}" "${TOPS_GRAPH_DIR}" "${TOPS_RUNTIME_DIR}")
target_link_libraries(model PRIVATE "${DTU_SDK_LIBRARY}" "${TOPSRT_LIBRARY}")
# They are long and run once, so optimising them only costs time.
set_source_files_properties(model.cpp ${step_sources} PROPERTIES COMPILE_FLAGS -O0)
