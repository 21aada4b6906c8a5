ckernel_module(ops
  SOURCES *.cpp
  PUBLIC ckernel_ir)
