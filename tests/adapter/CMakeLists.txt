ckernel_test(adapter SOURCES *.cpp LIBRARIES ckernel_generate ckernel_test_models Boost::json)
add_dependencies(test_adapter backends)
