ckernel_module(einsum SOURCES einsum_graph.cpp notation.cpp order.cpp PUBLIC ckernel_runtime)
