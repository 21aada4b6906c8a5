ckernel_module(language
  SOURCES *.cpp
  PUBLIC ckernel_chat ckernel_model ckernel_text)
