add_subdirectory(dialect)

ckernel_module(formats
  SOURCES gguf/*.cpp safetensors*.cpp stored_*.cpp
  PUBLIC ckernel_ir
  PRIVATE Boost::json)
