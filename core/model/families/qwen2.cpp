#include "model/families/family.hpp"

namespace ck {

LlamaVariant qwen_variant(const Json& config) {
  LlamaVariant variant{.default_vocab_size = 151936,
                       .default_intermediate_size = 22016,
                       .default_context_window = 32768,
                       .default_kv_heads = 32};
  if (config.boolean_or("use_sliding_window", false)) {
    variant.sliding_window = read_nullable_size(config, "sliding_window", 4096, max_positions);
    variant.first_sliding_layer = config.integer_or("max_window_layers", 28);
  }
  return variant;
}

Decoder read_qwen2(const Json& config) {
  Decoder decoder = read_llama_variant(config, qwen_variant(config));
  decoder.qkv_bias = true;
  return decoder;
}

}  // namespace ck
