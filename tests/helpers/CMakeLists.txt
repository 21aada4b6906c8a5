ckernel_module(helpers
  SOURCES main.cpp testing.cpp
  PUBLIC ckernel_support Boost::unit_test_framework)
target_compile_definitions(ckernel_helpers PRIVATE CKERNEL_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
