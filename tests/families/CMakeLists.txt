ckernel_test(families SOURCES *_test.cpp LIBRARIES ckernel_convert ckernel_encode ckernel_generate ckernel_models Boost::json)
add_dependencies(test_families ckbench ckrun cktrain backends)
