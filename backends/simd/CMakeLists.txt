# Kernels written once over a vector type. Each backend that links this compiles them anew, against
# the isa.hpp in its own folder.
ckernel_module(simd PUBLIC ckernel_sdk)
ckernel_sources(sources *.cpp)
target_sources(ckernel_simd INTERFACE ${sources})
