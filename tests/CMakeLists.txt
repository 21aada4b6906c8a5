find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)

# Test code is not worth optimising, and Boost.Test's macros make that slow.
add_compile_options(-O0)
# In a unity build GCC takes a test for a header, whose fixtures could not be in an anonymous namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(CKERNEL_SANITIZE)
  add_compile_options(-fno-sanitize=undefined)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")

# All test programs share one precompiled header. A source with options of its own must skip it.
file(CONFIGURE OUTPUT nothing.cpp CONTENT "int main() {}\n")
add_executable(test_headers "${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp")
target_link_libraries(test_headers PRIVATE Boost::unit_test_framework fmt::fmt)
target_precompile_headers(test_headers PRIVATE <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory>
  <optional> <random> <set> <span> <string> <variant> <vector> <boost/test/unit_test.hpp> <fmt/format.h>)
set_target_properties(test_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# ckernel_test(NAME [LONG] SOURCES ... LIBRARIES ...) makes the Boost.Test program test_NAME.
# A LONG one starts early, even where ctest has no times from an earlier run.
function(ckernel_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LONG" "" "SOURCES;LIBRARIES")
  ckernel_sources(sources ${arg_SOURCES})
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ckernel_helpers ${arg_LIBRARIES})
  target_precompile_headers(test_${name} REUSE_FROM test_headers)
  add_test(NAME ${name} COMMAND test_${name})
  if(arg_LONG)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# These mirror the source tree, but for the last five, which cut across it.
foreach(folder helpers core plugins backends apps python families abi mutation packaging fuzz)
  add_subdirectory(${folder})
endforeach()
