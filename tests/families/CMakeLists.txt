ckernel_test(families SOURCES *_test.cpp LIBRARIES ckernel_encode ckernel_generate ckernel_models)
add_dependencies(test_families ckbench ckrun cktrain backends)
