pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)

ckernel_module(model
  SOURCES *.cpp
  PUBLIC ckernel_formats ckernel_hub ckernel_ops
  PRIVATE ckernel_dialect ckernel_host ckernel_text Boost::json PkgConfig::PCRE2)
