# The integer dot products of x86, for the kernels of ../simd. Each backend that links this compiles them anew.
ckernel_module(x86 PUBLIC ckernel_simd)
ckernel_sources(sources *.cpp)
target_sources(ckernel_x86 INTERFACE ${sources})
