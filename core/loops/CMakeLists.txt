ckernel_module(loops SOURCES loop_nest.cpp optimizer.cpp PRIVATE ckernel_support)
