find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

ckernel_module(http_api
  SOURCES *.cpp
  PUBLIC ckernel_encode ckernel_generate
  PRIVATE CURL::libcurl OpenSSL::Crypto)
