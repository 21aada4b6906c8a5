#include <algorithm>

#include "model/families/lfm2.hpp"

namespace ck::families::lfm2_moe {
namespace {

// As `expert_gating_func` numbers it.
constexpr int64_t sigmoid = 2;

constexpr Part parts[] = {
    {"router", "model.layers.{}.feed_forward.gate", "blk.{}.ffn_gate_inp"},
    {.name = "choice_bias",
     .safetensors = "model.layers.{}.feed_forward.expert_bias",
     .gguf = "blk.{}.exp_probs_b.bias",
     .holder = Holder::parameter},
    {"expert_gate", "model.layers.{}.feed_forward.experts.{}.w1", "blk.{}.ffn_gate_exps"},
    {"expert_up", "model.layers.{}.feed_forward.experts.{}.w3", "blk.{}.ffn_up_exps"},
    {.name = "expert_gate_up",
     .safetensors = "model.layers.{}.feed_forward.experts.gate_up_proj",
     .gguf = "blk.{}.ffn_gate_up_exps",
     .holder = Holder::parameter},
    {"expert_down", "model.layers.{}.feed_forward.experts.{}.w2", "blk.{}.ffn_down_exps"},
    {.name = "expert_down",
     .safetensors = "model.layers.{}.feed_forward.experts.down_proj",
     .holder = Holder::parameter},
};

Experts with_sigmoid(Experts experts, bool normalized, double scale, bool choice_bias) {
  experts.routing = normalized ? "normalized_sigmoid" : "sigmoid";
  experts.sum_eps = normalized ? 1e-6 : 0;
  experts.scale = scale;
  experts.choice_bias = choice_bias;
  return experts;
}

Decoder read_config(const Json& config) {
  llama::Variant variant = lfm2::variant_of();
  variant.default_hidden_size = 2048;
  variant.default_intermediate_size = 7168;
  Decoder decoder = lfm2::read_layers(config, variant);
  Experts experts = with_sigmoid(read_experts(config, 32, 4), config.boolean_or("norm_topk_prob", true),
                                 read_factor(config, "routed_scaling_factor", 1),
                                 config.boolean_or("use_expert_bias", true));
  experts.width = read_size(config, "moe_intermediate_size", 1792);
  const int64_t dense = config.integer_or("num_dense_layers", 2);
  for (int64_t i = 0; Layer & layer : decoder.layers) {
    if (i++ >= dense) layer.feed_forward = experts;
  }
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = lfm2::read_gguf(settings);
  settings.of_layer("expert_gating_func", 0, sigmoid, sigmoid, sigmoid);
  const int64_t dense = settings.of_layer("leading_dense_block_count", 0, 0, 0, max_layers);
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    const Experts experts = with_sigmoid(
        settings.experts(i), settings.boolean_or("expert_weights_norm", true),
        settings.positive_or("expert_weights_scale", 1), settings.stores("choice_bias", ".weight", i));
    if (i >= dense) decoder.layers[i].feed_forward = experts;
  }
  return decoder;
}

void write_gguf(gguf::Description& out) {
  lfm2::write_gguf_layers(out, "lfm2moe");
  out.set_rope(out.attention());
  out.set_size("expert_gating_func", sigmoid);
  out.set_size("leading_dense_block_count", std::ranges::count_if(out.model.layers, [](const Layer& layer) {
                 return std::holds_alternative<Mlp>(layer.feed_forward);
               }));
  for (const char* key : {"expert_weights_norm", "expert_weights_scale"}) out.keep(key);
}

}  // namespace

Family describe() {
  return lfm2::with_layout({.name = "lfm2_moe",
                            .wrappers = {{"lfm2_vl", true}},
                            .read_config = read_config,
                            .gguf_architecture = "lfm2moe",
                            .read_gguf = read_gguf,
                            .write_gguf = write_gguf,
                            .parts = llama::joined(parts)});
}

}  // namespace ck::families::lfm2_moe
