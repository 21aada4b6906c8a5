ckernel_test(einsum SOURCES einsum_test.cpp gradient_test.cpp naive.cpp tensor_operation_test.cpp
  LIBRARIES ckernel_einsum)
add_dependencies(test_einsum backends)
set_source_files_properties(naive.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
