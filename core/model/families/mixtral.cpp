#include "model/families/llama.hpp"

namespace ck::families::mixtral {
namespace {

constexpr Part published_parts[] = {
    {"router", "model.layers.{}.block_sparse_moe.gate"},
    {"expert_gate", "model.layers.{}.block_sparse_moe.experts.{}.w1"},
    {"expert_up", "model.layers.{}.block_sparse_moe.experts.{}.w3"},
    {"expert_down", "model.layers.{}.block_sparse_moe.experts.{}.w2"},
};
// The first GGUF files have a tensor for each expert.
constexpr Part unstacked_parts[] = {
    {.name = "expert_gate", .gguf = "blk.{}.ffn_gate.{}"},
    {.name = "expert_up", .gguf = "blk.{}.ffn_up.{}"},
    {.name = "expert_down", .gguf = "blk.{}.ffn_down.{}"},
};

Decoder read_config(const Json& config) {
  Decoder decoder = llama::read_variant(
      config, {.default_vocab_size = 32000,
               .default_intermediate_size = 14336,
               .default_context_window = 131072,
               .default_kv_heads = 8,
               .default_epsilon = 1e-5,
               .sliding_window = read_nullable_size(config, "sliding_window", 0, max_positions),
               .rope = RopeOptions{.default_theta = 1e6}});
  for (Layer& layer : decoder.layers)
    layer.feed_forward = read_experts(config, 8, 2).shaped_like(std::get<Mlp>(layer.feed_forward));
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  return llama::read_gguf_variant(settings, {.interleaved_qk = true});
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "mixtral",
                             .read_config = read_config,
                             .gguf_architecture = "llama",
                             .gguf_mark = "expert_count",
                             .read_gguf = read_gguf,
                             .write_gguf = llama::write_gguf,
                             .parts = llama::joined(published_parts, llama::expert_parts, unstacked_parts)});
}

}  // namespace ck::families::mixtral
