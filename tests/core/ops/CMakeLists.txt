ckernel_test(ops SOURCES *.cpp LIBRARIES ckernel_graphs ckernel_ops)
