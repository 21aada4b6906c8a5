pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

ckernel_module(chat
  SOURCES
    chat_template.cpp model_folder.cpp
    lexer.cpp expression_parser.cpp parser.cpp evaluator.cpp
    text.cpp value.cpp strings.cpp operators.cpp serialize.cpp filters.cpp functions.cpp
  PUBLIC ckernel_support
  PRIVATE PkgConfig::utf8proc)
