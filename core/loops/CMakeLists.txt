ckernel_module(loops SOURCES blocking.cpp dimension.cpp loop_nest.cpp optimizer.cpp PRIVATE ckernel_support)
