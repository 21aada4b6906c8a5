find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)
ckernel_module(service
  SOURCES *.cpp
  PUBLIC ckernel_common ckernel_http ckernel_http_api
  PRIVATE ckernel_page OpenSSL::Crypto)
