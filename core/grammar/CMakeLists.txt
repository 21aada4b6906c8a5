pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ckernel_module(grammar
  SOURCES *.cpp
  PUBLIC ckernel_text
  PRIVATE PkgConfig::UTF8PROC)
