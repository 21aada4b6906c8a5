ckernel_module(encode
  SOURCES *.cpp
  PUBLIC ckernel_language ckernel_runtime)
