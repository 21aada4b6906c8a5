ckernel_module(language
  SOURCES *.cpp
  PUBLIC ckernel_chat ckernel_grammar ckernel_model ckernel_text
  PRIVATE Boost::json)
