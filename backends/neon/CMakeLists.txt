# GCC's first scheduling pass lifts a tile's loads to its top, and the sums then leave their registers. With
# registers renamed, the second can still spread them for cores that run in order.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(scheduling -fno-schedule-insns -frename-registers)
endif()
ckernel_backend(neon ENTRY "${entry}" SOURCES table.cpp baseline.cpp dotprod.cpp i8mm.cpp paired_runs.cpp
  LIBRARIES ckernel_simd ISA ${scheduling})

# The linker keeps one copy of an inline function, so these two must leave none that baseline code could get.
# They inline all that they use, in any type of build, and tests/backends/neon holds them to it.
set(apart -O2 -fno-lto)
set_source_files_properties(dotprod.cpp PROPERTIES COMPILE_OPTIONS "-march=armv8.2-a+dotprod;${apart}")
set_source_files_properties(i8mm.cpp PROPERTIES COMPILE_OPTIONS "-march=armv8.2-a+dotprod+i8mm;${apart}")
