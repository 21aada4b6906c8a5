add_subdirectory(sdk)

# The sources that every emitted project has, compiled once.
set(project "${PROJECT_SOURCE_DIR}/backends/hlir/project")
add_library(hlir_project STATIC "${project}/device.cpp" "${project}/main.cpp" "${project}/runner.cpp")
target_link_libraries(hlir_project PRIVATE dtu_sdk topsrt)
# With libstdc++'s assertions main.cpp defines members of std::string, and would be linked for those.
target_compile_options(hlir_project PRIVATE -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
set_target_properties(hlir_project PROPERTIES CXX_STANDARD 14 UNITY_BUILD OFF)

ckernel_test(hlir LONG
  SOURCES emit_test.cpp module_test.cpp project_test.cpp specimens.cpp
  LIBRARIES ckernel_backend_hlir_kernels ckernel_emit ckernel_models)
target_include_directories(test_hlir PRIVATE "${PROJECT_SOURCE_DIR}/backends")
target_compile_definitions(test_hlir PRIVATE
  CKERNEL_SOURCE="${PROJECT_SOURCE_DIR}" CKERNEL_TESTS_BUILD="${CMAKE_CURRENT_BINARY_DIR}"
  CKERNEL_CXX="${CMAKE_CXX_COMPILER}" CKERNEL_CMAKE="${CMAKE_COMMAND}" CKERNEL_GENERATOR="${CMAKE_GENERATOR}")
add_dependencies(test_hlir ckgraph ckrun hlir_project)
