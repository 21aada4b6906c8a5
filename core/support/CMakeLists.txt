ckernel_module(support
  SOURCES *.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json)
