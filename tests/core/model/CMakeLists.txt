ckernel_test(model SOURCES *.cpp LIBRARIES ckernel_generate ckernel_models Boost::json)
add_dependencies(test_model programs)
