# The wide backends a second time, over portable models of their instructions. They serve tests, so
# the flags favour the time to compile over the time to run.
ckernel_backend(avx512-emulated EMULATED ENTRY "${entry}" SOURCES avx512_table.cpp ../avx512/vnni.cpp
  LIBRARIES ckernel_x86 ISA -Og -Wno-psabi)
target_include_directories(ckernel_backend_avx512-emulated_kernels PRIVATE ../avx512)

add_library(ckernel_tile_model STATIC tile_isa.cpp)
target_include_directories(ckernel_tile_model PUBLIC . ../amx)
target_link_libraries(ckernel_tile_model PUBLIC ckernel_abi)
target_compile_options(ckernel_tile_model PUBLIC -Wno-psabi PRIVATE -O3 -fno-trapping-math) # so that it vectorises
ckernel_backend(amx-emulated EMULATED ENTRY "${entry}" EXTENDS avx512-emulated SOURCES amx_table.cpp
  LIBRARIES ckernel_amx_sources ckernel_tile_model)
