# Only the VNNI kernels of avx2, over its real vectors. In the folder above, isa.hpp would hide those.
ckernel_backend(avx2-vnni-emulated EMULATED ENTRY "${entry}" EXTENDS avx2 SOURCES table.cpp ../../x86/vnni.cpp)
set_source_files_properties(../../x86/vnni.cpp PROPERTIES COMPILE_OPTIONS -Og)
