# Older versions keep the token on a redirect to another port, or lack options that we set.
find_package(CURL 7.85 REQUIRED)

ckernel_module(model
  SOURCES
    checkpoint.cpp config.cpp decoder.cpp dialect_graph.cpp folder.cpp generation_config.cpp matching.cpp
    model.cpp random_weights.cpp safetensors.cpp
    families/family.cpp families/gpt2.cpp families/llama.cpp families/mistral.cpp families/qwen2.cpp
    families/qwen3.cpp families/rope.cpp
    gguf/architecture.cpp gguf/file.cpp gguf/metadata.cpp
    hub/cache.cpp hub/environment.cpp hub/http.cpp hub/hub.cpp
  PUBLIC ckernel_ir
  PRIVATE ckernel_dialect Boost::json CURL::libcurl)
