ckernel_test(loops SOURCES loop_nest_test.cpp optimizer_test.cpp LIBRARIES ckernel_loops)
