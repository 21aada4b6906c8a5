#include "model/families/qwen2.hpp"

namespace ck::families::qwen3 {
namespace {

Decoder read_config(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  llama::Variant variant = qwen2::variant_of(config);
  variant.default_head_dim = 128;
  variant.attention = {.qk_norm = true, .qkv_bias = bias, .out_bias = bias};
  return llama::read_variant(config, variant);
}

Decoder read_gguf(gguf::Settings& settings) { return llama::read_gguf_variant(settings, {.qk_norm = true}); }

}  // namespace

Family describe() {
  return llama::with_layout({.name = "qwen3",
                             .read_config = read_config,
                             .gguf_architecture = "qwen3",
                             .read_gguf = read_gguf,
                             .parts = llama::joined(llama::qk_norm_parts)});
}

}  // namespace ck::families::qwen3
