ckernel_module(generate
  SOURCES *.cpp
  PUBLIC ckernel_language ckernel_runtime Boost::json)
