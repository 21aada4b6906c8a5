ckernel_module(loops SOURCES *.cpp PRIVATE ckernel_support)
