ckernel_module(autodiff
  SOURCES *.cpp
  PUBLIC ckernel_ops)
