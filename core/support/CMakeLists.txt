ckernel_module(support
  SOURCES file.cpp json.cpp json_format.cpp notices.cpp progress.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json)
