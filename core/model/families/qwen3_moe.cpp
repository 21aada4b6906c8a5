#include <set>

#include "model/families/llama.hpp"

namespace ck::families::qwen3_moe {
namespace {

std::set<int64_t> read_dense_layers(const Json& config) {
  std::set<int64_t> layers;
  if (const std::optional<Json> list = config.find("mlp_only_layers")) {
    for (const Json& number : list->items()) layers.insert(number.integer());
  }
  return layers;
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
  const std::set<int64_t> dense = read_dense_layers(config);
  const int64_t step = read_size(config, "decoder_sparse_step", 1);
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    if (!dense.contains(i) && (i + 1) % step == 0) decoder.layers[i].feed_forward = experts;
  }
  return decoder;
}

// The converter does not store norm_topk_prob, which all published models turn on.
Decoder read_gguf(gguf::Settings& settings) { return llama::read_gguf_variant(settings, {.qk_norm = true}); }

void write_gguf(gguf::Description& out) {
  for (const Layer& layer : out.model.layers) {
    if (std::holds_alternative<Mlp>(layer.feed_forward))
      fail("llama.cpp needs experts in every layer, which mlp_only_layers or decoder_sparse_step denies");
  }
  llama::write_gguf_variant(out, "qwen3moe");
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "qwen3_moe",
                             .read_config = read_config,
                             .gguf_architecture = "qwen3moe",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .parts = llama::joined(llama::qk_norm_parts, llama::expert_parts)});
}

}  // namespace ck::families::qwen3_moe
