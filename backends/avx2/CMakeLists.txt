ckernel_backend(avx2 ENTRY "${entry}" SOURCES table.cpp ISA -mavx2 -mfma -mf16c LIBRARIES ckernel_simd)
