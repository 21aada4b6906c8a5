ckernel_module(http_api
  SOURCES *.cpp
  PUBLIC ckernel_encode ckernel_generate)
