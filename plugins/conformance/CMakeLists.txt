ckernel_module(conformance
  SOURCES *.cpp
  PUBLIC ckernel_plan
  PRIVATE ${CMAKE_DL_LIBS})
