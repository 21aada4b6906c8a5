ckernel_module(convert
  SOURCES *.cpp
  PUBLIC ckernel_model ckernel_runtime
  PRIVATE ckernel_language ckernel_text)
