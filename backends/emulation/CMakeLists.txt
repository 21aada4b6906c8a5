# The wide backends a second time, over portable models of their instructions. They serve tests, so
# the flags favour the time to compile over the time to run.
ckernel_backend(avx512-emulated EMULATED ENTRY "${entry}" SOURCES avx512_table.cpp LIBRARIES ckernel_simd
  ISA -Og)
