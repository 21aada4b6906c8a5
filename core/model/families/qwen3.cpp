#include "model/families/family.hpp"

namespace ck {

Decoder read_qwen3(const Json& config) {
  LlamaVariant variant = qwen_variant(config);
  variant.default_head_dim = 128;
  Decoder decoder = read_llama_variant(config, variant);
  decoder.qkv_bias = decoder.attention_out_bias = config.boolean_or("attention_bias", false);
  decoder.parts.q_norm = "self_attn.q_norm";
  decoder.parts.k_norm = "self_attn.k_norm";
  return decoder;
}

}  // namespace ck
