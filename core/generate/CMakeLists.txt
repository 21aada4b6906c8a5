ckernel_module(generate
  SOURCES *.cpp
  PUBLIC ckernel_chat ckernel_model ckernel_runtime ckernel_text)
