ckernel_module(helpers
  SOURCES command.cpp main.cpp testing.cpp
  PUBLIC ckernel_support Boost::unit_test_framework)
target_compile_definitions(ckernel_helpers PRIVATE
  CKERNEL_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures" CKERNEL_PROGRAMS="${PROJECT_BINARY_DIR}/bin")
