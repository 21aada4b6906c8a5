#include <algorithm>

#include "model/families/llama.hpp"

namespace ck::families::qwen3_moe {
namespace {

bool has_experts(const Json& config, int64_t layer) {
  const std::optional<Json> dense = config.find("mlp_only_layers");
  const auto is_this = [&](const Json& number) { return number.integer() == layer; };
  if (dense && std::ranges::any_of(dense->items(), is_this)) return false;
  return (layer + 1) % read_size(config, "decoder_sparse_step", 1) == 0;
}

Decoder read_config(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  const bool slides = config.boolean_or("use_sliding_window", false);
  Decoder decoder = llama::read_variant(
      config,
      {.default_vocab_size = 151936,
       .default_intermediate_size = 6144,
       .default_context_window = 32768,
       .default_hidden_size = 2048,
       .default_layers = 24,
       .default_kv_heads = 4,
       .sliding_window = slides ? read_nullable_size(config, "sliding_window", 4096, max_positions) : 0,
       .attention = {.qk_norm = true, .qkv_bias = bias, .out_bias = bias}});
  Experts experts =
      read_experts(config, 128, 8).shaped_like(std::get<Mlp>(decoder.layers.front().feed_forward));
  experts.width = read_size(config, "moe_intermediate_size", 768);
  if (!config.boolean_or("norm_topk_prob", false)) experts.routing = "softmax";
  for (int64_t index = 0; Layer & layer : decoder.layers) {
    if (has_experts(config, index++)) layer.feed_forward = experts;
  }
  return decoder;
}

// The converter does not store norm_topk_prob, which all published models turn on.
Decoder read_gguf(gguf::Settings& settings) { return llama::read_gguf_variant(settings, {.qk_norm = true}); }

}  // namespace

Family describe() {
  return llama::with_layout({.name = "qwen3_moe",
                             .read_config = read_config,
                             .gguf_architecture = "qwen3moe",
                             .read_gguf = read_gguf,
                             .parts = llama::joined(llama::qk_norm_parts, llama::expert_parts)});
}

}  // namespace ck::families::qwen3_moe
