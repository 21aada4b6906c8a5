ckernel_module(support
  SOURCES file.cpp json.cpp progress.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json)
