ckernel_backend(avx512 ENTRY "${entry}" SOURCES table.cpp vnni.cpp LIBRARIES ckernel_x86
  ISA -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
