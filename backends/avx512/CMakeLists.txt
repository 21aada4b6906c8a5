# Kernels written over isa.hpp and its kin: those here, and their models in ../emulation.
add_library(ckernel_avx512_sources INTERFACE)
target_include_directories(ckernel_avx512_sources INTERFACE .)
ckernel_sources(sources bf16/*.cpp)
target_sources(ckernel_avx512_sources INTERFACE ${sources})
target_link_libraries(ckernel_avx512_sources INTERFACE ckernel_x86)

ckernel_backend(avx512 ENTRY "${entry}" SOURCES table.cpp LIBRARIES ckernel_avx512_sources
  ISA -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
