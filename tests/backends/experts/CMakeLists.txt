ckernel_test(experts SOURCES *_test.cpp LIBRARIES ckernel_graphs ckernel_models)
add_dependencies(test_experts backends)
