# Older versions lack options that we set.
find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)

ckernel_module(hub
  SOURCES *.cpp
  PUBLIC ckernel_support
  PRIVATE CURL::libcurl OpenSSL::Crypto)
