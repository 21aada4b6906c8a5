ckernel_module(support
  SOURCES descriptor.cpp file.cpp json.cpp json_format.cpp json_parser.cpp notices.cpp progress.cpp text_file.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json)
