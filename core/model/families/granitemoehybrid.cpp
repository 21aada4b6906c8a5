#include "model/families/granite.hpp"

namespace ck::families::granitemoehybrid {
namespace {

// Without experts, the shared MLP is the only one.
constexpr Part parts[] = {
    {.name = "gate_up", .safetensors = "model.layers.{}.shared_mlp.input_linear", .lora = true},
    {.name = "down",
     .safetensors = "model.layers.{}.shared_mlp.output_linear",
     .gguf = "blk.{}.ffn_down",
     .lora = true},
};

Decoder read_config(const Json& config) {
  llama::Variant variant = granite::variant_of(config);
  variant.other_layer_types = {"attention"};
  variant.mlp.fused_gate_up = true;
  if (config.string_or("position_embedding_type", "") != "rope") variant.rope.reset();
  if (!config.find("layer_types"))
    config.reject("without layer_types all layers are Mamba, which is not supported");
  Decoder decoder = granite::read_variant(config, variant);
  const int64_t shared_width = read_size(config, "shared_intermediate_size", 1024);
  if (config.integer_or("num_local_experts", 8) != 0) {
    granite::add_experts(config, shared_width, decoder);
  } else {
    for (Layer& layer : decoder.layers) std::get<Mlp>(layer.feed_forward).width = shared_width;
  }
  return decoder;
}

}  // namespace

// A GGUF file without Mamba layers has one of the other Granites' architectures.
Family describe() {
  return llama::with_layout({.name = "granitemoehybrid",
                             .read_config = read_config,
                             .parts = llama::joined(parts, granite::expert_parts)});
}

}  // namespace ck::families::granitemoehybrid
