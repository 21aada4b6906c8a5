ckernel_module(plan
  SOURCES *.cpp
  PUBLIC ckernel_host ckernel_loops ckernel_ops)
