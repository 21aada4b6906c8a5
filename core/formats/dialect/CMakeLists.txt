ckernel_module(dialect
  SOURCES decoder.cpp document.cpp reader.cpp recognition.cpp writer.cpp
  PUBLIC ckernel_support
  PRIVATE Boost::json)
target_include_directories(ckernel_dialect PUBLIC "${PROJECT_SOURCE_DIR}/core/include/compat")
