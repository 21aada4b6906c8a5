ckernel_sources(sources *.cpp)
ckernel_backend(scalar ENTRY "${entry}" SOURCES ${sources})
