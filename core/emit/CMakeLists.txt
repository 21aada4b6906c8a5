ckernel_module(emit
  SOURCES *.cpp
  PUBLIC ckernel_model ckernel_plan)
