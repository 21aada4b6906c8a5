ckernel_module(ir
  SOURCES condition.cpp dtype.cpp graph.cpp graph_reader.cpp graph_writer.cpp quantize.cpp structure.cpp
  PUBLIC ckernel_abi ckernel_support
  PRIVATE Boost::json)
