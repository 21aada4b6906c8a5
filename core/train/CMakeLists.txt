ckernel_module(train
  SOURCES *.cpp
  PUBLIC ckernel_generate
  PRIVATE Boost::json)
