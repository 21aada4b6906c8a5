ckernel_module(ir
  SOURCES *.cpp
  PUBLIC ckernel_abi ckernel_support
  PRIVATE Boost::json)
