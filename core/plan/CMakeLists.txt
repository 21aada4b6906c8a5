ckernel_module(plan
  SOURCES *.cpp
  PUBLIC ckernel_autodiff ckernel_host ckernel_loops ckernel_ops)
