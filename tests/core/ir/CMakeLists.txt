ckernel_test(ir SOURCES dtype_test.cpp graph_json_test.cpp LIBRARIES ckernel_graphs)
