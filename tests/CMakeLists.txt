find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)

# Test code is not worth optimising, and Boost.Test's macros make that slow.
add_compile_options(-O0)
# In a unity build GCC takes a test for a header, whose fixtures could not be in an anonymous namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(CKERNEL_SANITIZE)
  add_compile_options(-fno-sanitize=undefined)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")

# ckernel_test(NAME SOURCES ... LIBRARIES ...) makes the Boost.Test program test_NAME.
function(ckernel_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  ckernel_sources(sources ${arg_SOURCES})
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ckernel_helpers ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# These mirror the source tree, but for the last four, which cut across it.
foreach(folder helpers core plugins backends apps abi mutation packaging fuzz)
  add_subdirectory(${folder})
endforeach()
