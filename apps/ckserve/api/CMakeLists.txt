ckernel_module(http_api
  SOURCES *.cpp
  PUBLIC ckernel_generate)
