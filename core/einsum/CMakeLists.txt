ckernel_module(einsum SOURCES einsum_graph.cpp notation.cpp order.cpp tensor_operation.cpp PUBLIC ckernel_runtime)
