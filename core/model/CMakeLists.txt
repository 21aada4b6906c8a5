ckernel_module(model
  SOURCES
    checkpoint.cpp config.cpp decoder.cpp folder.cpp generation_config.cpp hub.cpp matching.cpp model.cpp
    random_weights.cpp safetensors.cpp
    families/family.cpp families/gpt2.cpp families/llama.cpp families/mistral.cpp families/qwen2.cpp
    families/qwen3.cpp families/rope.cpp
  PUBLIC ckernel_ir
  PRIVATE Boost::json)
