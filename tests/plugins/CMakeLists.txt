add_subdirectory(conformance)

# The public headers compile as C99 and as C++, and no struct has padding, where a new member could hide.
file(GLOB includes CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/core/include/ckernel/*.h")
list(TRANSFORM includes REPLACE ".*/(.*)" "#include <ckernel/\\1>\n")
list(JOIN includes "" includes)
foreach(language c cpp)
  file(GENERATE OUTPUT headers.${language} CONTENT "${includes}")
  list(APPEND header_checks "${CMAKE_CURRENT_BINARY_DIR}/headers.${language}")
endforeach()
add_library(header_checks OBJECT ${header_checks})
target_link_libraries(header_checks PRIVATE ckernel_abi)
target_compile_options(header_checks PRIVATE -pedantic-errors -Werror=padded)
set_target_properties(header_checks PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)

ckernel_test(plugins SOURCES loading_test.cpp ops_test.cpp sharing_test.cpp LIBRARIES ckernel_conformance ckernel_runtime)
target_compile_definitions(test_plugins PRIVATE CKERNEL_STUBS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(test_plugins backends)

foreach(stub sound no_entry other_major malformed untidy unknown_feature)
  add_library(stub_${stub} MODULE stub.c)
  string(TOUPPER ${stub} macro)
  target_compile_definitions(stub_${stub} PRIVATE ${macro})
  target_link_libraries(stub_${stub} PRIVATE ckernel_abi)
  set_target_properties(stub_${stub} PROPERTIES PREFIX "" OUTPUT_NAME ${stub} EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(test_plugins stub_${stub})
endforeach()

add_test(NAME strict_conformance COMMAND ckconform "--backend=$<TARGET_FILE:stub_unknown_feature>" --strict)
set_tests_properties(strict_conformance PROPERTIES PASS_REGULAR_EXPRESSION "'add' was not run, as it needs")

function(add_symbols_test name pattern)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" "-DPATTERN=${pattern}" "-DNM=${CMAKE_NM}"
    "-DREADELF=${CMAKE_READELF}" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake")
endfunction()
# Instrumented code has initialisers of its own.
if(NOT CKERNEL_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|coverage")
  add_symbols_test(backend_symbols "${PROJECT_BINARY_DIR}/${CKERNEL_BACKEND_DIR}/*.so")
endif()
add_symbols_test(untidy_symbols "$<TARGET_FILE:stub_untidy>")
set_tests_properties(untidy_symbols PROPERTIES PASS_REGULAR_EXPRESSION "exports.*started.*initialiser")

# A register tile whose parts the compiler has not inlined is correct, but three times as slow.
foreach(name avx2 avx512 neon)
  if(TARGET ckernel_backend_${name} AND CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT CMAKE_CXX_FLAGS AND NOT CKERNEL_SANITIZE)
    add_test(NAME whole_tiles_${name} COMMAND "${CMAKE_NM}" --demangle $<TARGET_FILE:ckernel_backend_${name}>)
    set_tests_properties(whole_tiles_${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "ck::simd::multiply\\("
      FAIL_REGULAR_EXPRESSION "multiply_tile<[^\n]*lambda;add_run_to_rows<[^\n]*lambda;load_line<;RunTile<")
  endif()
endforeach()

# The examples are copied out of the tree and built as a stranger would, against the installed headers.
foreach(name example fast_linear)
  set(${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_test(NAME ${name}_build COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}/plugins/${name}"
    "-DENGINE_BUILD=${PROJECT_BINARY_DIR}" "-DWORK=${${name}}" "-DCOMPILER=${CMAKE_C_COMPILER}"
    "-DGENERATOR=${CMAKE_GENERATOR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/build_example.cmake")
  set_tests_properties(${name}_build PROPERTIES FIXTURES_SETUP ${name})
endforeach()

add_test(NAME example_conforms COMMAND ckconform "--backend=${example}/build/example.so")
add_test(NAME example_generates COMMAND ckrun "--backend=${example}/build/example.so"
  "${example}/source/graph.json" --random-weights 1 --tokens 1,2,3 --max-tokens 4)
ckernel_test(example_graph SOURCES example_test.cpp LIBRARIES ckernel_model ckernel_runtime)
target_compile_definitions(test_example_graph PRIVATE CKERNEL_EXAMPLE="${example}")
add_dependencies(test_example_graph backends)
set_tests_properties(example_conforms example_generates example_graph PROPERTIES FIXTURES_REQUIRED example)

add_test(NAME fast_linear_conforms COMMAND ckconform "--backend=${fast_linear}/build/fast.so" --suite small --exact)
ckernel_test(fast_linear SOURCES fast_linear_test.cpp LIBRARIES ckernel_model ckernel_runtime)
target_compile_definitions(test_fast_linear PRIVATE CKERNEL_FAST_LINEAR="${fast_linear}"
  CKERNEL_GUIDE="${PROJECT_SOURCE_DIR}/docs/guides/fast-kernel.md")
add_dependencies(test_fast_linear backends ckbench ckrun)
set_tests_properties(fast_linear_conforms fast_linear PROPERTIES FIXTURES_REQUIRED fast_linear)
