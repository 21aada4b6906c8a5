pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ckernel_module(support
  SOURCES *.cpp
  PUBLIC fmt::fmt
  PRIVATE Boost::json PkgConfig::UTF8PROC)
