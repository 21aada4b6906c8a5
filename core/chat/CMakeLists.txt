pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

ckernel_module(chat
  SOURCES *.cpp
  PUBLIC ckernel_support
  PRIVATE ckernel_text PkgConfig::utf8proc)
