add_executable(generate "${PROJECT_SOURCE_DIR}/examples/generate.c")
target_link_libraries(generate PRIVATE ckernel::ckernel)
set_target_properties(generate PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_library(one_row_plugin MODULE "${PROJECT_SOURCE_DIR}/plugins/fast_linear/first_try.c")
target_link_libraries(one_row_plugin PRIVATE ckernel_abi)
set_target_properties(one_row_plugin PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

ckernel_test(api SOURCES *_test.cpp LIBRARIES ckernel::ckernel ckernel_model)
target_compile_definitions(test_api PRIVATE CKERNEL_GENERATE="$<TARGET_FILE:generate>"
  CKERNEL_ONE_ROW_PLUGIN="$<TARGET_FILE:one_row_plugin>")
add_dependencies(test_api ckgraph ckrun generate one_row_plugin)

add_test(NAME installed_package COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}"
  "-DBUILD=${PROJECT_BINARY_DIR}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/package" "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}"
  "-DCOMPILER=${CMAKE_C_COMPILER}" "-DFLAGS=${CMAKE_C_FLAGS}" "-DGENERATOR=${CMAKE_GENERATOR}"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/check_package.cmake")
# The outside project has no sanitizer's runtime for the library to call.
set_tests_properties(installed_package PROPERTIES LABELS unsanitized)
