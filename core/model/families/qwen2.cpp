#include "model/families/qwen2.hpp"

namespace ck::families::qwen2 {
namespace {

Decoder read_config(const Json& config) {
  llama::Variant variant = variant_of(config);
  variant.attention.qkv_bias = true;
  return llama::read_variant(config, variant);
}

Decoder read_gguf(gguf::Settings& settings) { return llama::read_gguf_variant(settings, {}); }

void write_gguf(gguf::Description& out) { llama::write_gguf_variant(out, "qwen2"); }

}  // namespace

llama::Variant variant_of(const Json& config) {
  llama::Variant variant{.default_vocab_size = 151936,
                         .default_intermediate_size = 22016,
                         .default_context_window = 32768,
                         .default_kv_heads = 32};
  if (config.boolean_or("use_sliding_window", false)) {
    variant.sliding_window = read_nullable_size(config, "sliding_window", 4096, max_positions);
    variant.first_sliding_layer = config.integer_or("max_window_layers", 28);
  }
  return variant;
}

Family describe() {
  return llama::with_layout({.name = "qwen2",
                             .read_config = read_config,
                             .gguf_architecture = "qwen2",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf});
}

}  // namespace ck::families::qwen2
