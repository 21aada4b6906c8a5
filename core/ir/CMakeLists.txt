ckernel_module(ir
  SOURCES dtype.cpp graph.cpp
  PUBLIC ckernel_abi ckernel_support)
