pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)

ckernel_module(text
  SOURCES *.cpp
  PUBLIC ckernel_support
  PRIVATE OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC)
