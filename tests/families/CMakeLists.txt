ckernel_test(families LONG SOURCES *_test.cpp LIBRARIES ckernel_convert ckernel_encode ckernel_generate ckernel_models Boost::json)
add_dependencies(test_families ckbench ckrun cktrain backends)
