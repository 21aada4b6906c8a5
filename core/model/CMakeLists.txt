# Older versions keep the token on a redirect to another port, or lack options that we set.
find_package(CURL 7.85 REQUIRED)

ckernel_module(model
  SOURCES *.cpp
  PUBLIC ckernel_formats ckernel_ops
  PRIVATE ckernel_dialect Boost::json CURL::libcurl)
