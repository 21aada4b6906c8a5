add_subdirectory(dialect)

ckernel_module(formats
  SOURCES gguf/*.cpp safetensors.cpp stored_tensors.cpp
  PUBLIC ckernel_ir
  PRIVATE Boost::json)
