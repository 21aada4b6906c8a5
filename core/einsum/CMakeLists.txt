ckernel_module(einsum SOURCES *.cpp PUBLIC ckernel_runtime)
