ckernel_test(runtime
  SOURCES allocation_test.cpp models.cpp reference_test.cpp sequence_test.cpp
  LIBRARIES ckernel_graphs ckernel_model ckernel_runtime)
add_dependencies(test_runtime backends)
