ckernel_test(mutation LONG SOURCES fenced.cpp misleading_graphs_test.cpp mutate.cpp mutation_test.cpp
  LIBRARIES ckernel_conformance ckernel_einsum ckernel_graphs ckernel_models ckernel_train)
add_dependencies(test_mutation backends)
