ckernel_module(helpers
  SOURCES command.cpp commands.cpp main.cpp process.cpp tensors.cpp testing.cpp
  PUBLIC ckernel_ir Boost::unit_test_framework)
target_compile_definitions(ckernel_helpers PRIVATE
  CKERNEL_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures" CKERNEL_PROGRAMS="${PROJECT_BINARY_DIR}/bin")
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # it must be the first to include Boost.Test

add_subdirectory(graphs)
add_subdirectory(models)
