ckernel_test(ops SOURCES validate_test.cpp LIBRARIES ckernel_graphs ckernel_ops)
