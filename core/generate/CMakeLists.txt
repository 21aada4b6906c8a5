ckernel_module(generate
  SOURCES generate.cpp gguf_language.cpp language.cpp perplexity.cpp
  PUBLIC ckernel_chat ckernel_model ckernel_runtime ckernel_text)
