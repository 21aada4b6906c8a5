ckernel_module(support
  SOURCES file.cpp json.cpp json_format.cpp progress.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json)
