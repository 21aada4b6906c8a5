ckernel_module(generate
  SOURCES generate.cpp language.cpp perplexity.cpp
  PUBLIC ckernel_chat ckernel_model ckernel_runtime ckernel_text)
