ckernel_backend(amx ENTRY "${entry}" EXTENDS avx512 SOURCES table.cpp ISA -mavx512bf16 LIBRARIES ckernel_amx_sources)
