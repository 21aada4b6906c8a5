ckernel_module(report
  SOURCES *.cpp
  PUBLIC ckernel_runtime)
