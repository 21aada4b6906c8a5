find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)

ckernel_module(http_api
  SOURCES *.cpp
  PUBLIC ckernel_encode ckernel_generate
  PRIVATE CURL::libcurl OpenSSL::Crypto)
