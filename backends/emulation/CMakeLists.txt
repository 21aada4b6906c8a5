# The wide backends a second time, over portable models of their instructions. They serve tests, so
# the flags favour the time to compile over the time to run.
ckernel_backend(avx512-emulated EMULATED ENTRY "${entry}" SOURCES avx512_table.cpp
  LIBRARIES ckernel_avx512_sources ckernel_tile_model ISA -Og -Wno-psabi)
target_include_directories(ckernel_backend_avx512-emulated_kernels PRIVATE vnni)
# It models a CPU that multiplies bf16 weights by FMA, so the other way has a table of its own.
ckernel_backend(avx512-bf16-emulated EMULATED ENTRY "${entry}" EXTENDS avx512-emulated SOURCES avx512_bf16_table.cpp)
add_subdirectory(vnni)

add_library(ckernel_tile_model STATIC bf16_isa.cpp tile_isa.cpp)
target_include_directories(ckernel_tile_model PUBLIC . ../amx)
target_link_libraries(ckernel_tile_model PUBLIC ckernel_abi)
target_compile_options(ckernel_tile_model PUBLIC -Wno-psabi PRIVATE -O3 -fno-trapping-math) # so that it vectorises
# Unloading a library need not free its static thread-local storage, and a host loads backends many times.
target_link_options(ckernel_tile_model INTERFACE LINKER:-z,nodelete)
ckernel_backend(amx-emulated EMULATED ENTRY "${entry}" EXTENDS avx512-emulated SOURCES amx_table.cpp
  LIBRARIES ckernel_amx_sources ckernel_tile_model)
