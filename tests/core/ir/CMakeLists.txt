ckernel_test(ir SOURCES *_test.cpp LIBRARIES ckernel_graphs)
