#include "formats/gguf/metadata.hpp"
#include "model/families/llama.hpp"

namespace ck::families::gpt_oss {
namespace {

constexpr Part parts[] = {
    {.name = "sinks",
     .safetensors = "model.layers.{}.self_attn.sinks",
     .gguf = "blk.{}.attn_sinks",
     .holder = Holder::parameter},
    {"mlp_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.post_attention_norm"},
    {"router", "model.layers.{}.mlp.router", "blk.{}.ffn_gate_inp"},
    {.name = "expert_gate_up",
     .safetensors = "model.layers.{}.mlp.experts.gate_up_proj",
     .transposed = true,
     .holder = Holder::parameter},
    {.name = "expert_gate", .gguf = "blk.{}.ffn_gate_exps"},
    {.name = "expert_up", .gguf = "blk.{}.ffn_up_exps"},
    {.name = "expert_down",
     .safetensors = "model.layers.{}.mlp.experts.down_proj",
     .gguf = "blk.{}.ffn_down_exps",
     .transposed = true,
     .holder = Holder::parameter},
};

constexpr double usual_limit = 7;
constexpr double usual_alpha = 1.702;
constexpr int64_t full_period = 2;
constexpr RopeOptions rope{
    .default_theta = 150'000,
    .default_parameters =
        R"({"rope_type": "yarn", "factor": 32, "truncate": false, "original_max_position_embeddings": 4096})"};

Decoder read_config(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", true);
  Decoder decoder =
      llama::read_variant(config, {.default_vocab_size = 201088,
                                   .default_intermediate_size = 2880,
                                   .default_context_window = 131072,
                                   .default_hidden_size = 2880,
                                   .default_layers = 36,
                                   .default_heads = 64,
                                   .default_kv_heads = 8,
                                   .default_head_dim = 64,
                                   .default_epsilon = 1e-5,
                                   .sliding_window = read_size(config, "sliding_window", 128, max_positions),
                                   .full_period = full_period,
                                   .rope = rope,
                                   .attention = {.qkv_bias = bias, .out_bias = bias, .sinks = true}});
  Experts experts =
      read_experts(config, 128, 4).shaped_like(std::get<Mlp>(decoder.layers.front().feed_forward));
  experts.limit = read_factor(config, "swiglu_limit", usual_limit);
  experts.alpha = read_factor(config, "swiglu_alpha", usual_alpha);
  experts.bias = experts.router_bias = experts.fused_gate_up = experts.alternating = true;
  for (Layer& layer : decoder.layers) layer.feed_forward = experts;
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  // Older files do not say that YaRN's ends are not rounded.
  Decoder decoder = llama::read_gguf_variant(
      settings, {.rope = {.default_theta = rope.default_theta, .truncates_yarn = false}});
  settings.at("attention.sliding_window").integer(1, max_positions);
  const auto& first = std::get<Attention>(decoder.layers.front().mixer);
  if (settings.positive_or("rope.freq_base_swa", first.rope->theta) != first.rope->theta)
    settings.at("rope.freq_base_swa")
        .reject("RoPE that differs by layer type is not supported in this architecture");
  for (int64_t index = 0; Layer & layer : decoder.layers) {
    auto& attention = std::get<Attention>(layer.mixer);
    attention.sinks = true;
    if (!settings.slides(index, full_period)) attention.window = 0;
    Experts experts = settings.experts(index++);
    experts.limit = usual_limit;
    experts.alpha = usual_alpha;
    layer.feed_forward = experts;
  }
  return decoder;
}

void write_gguf(gguf::Description& out) {
  out.start("gpt-oss");
  out.set_rope(out.attention(), {.truncates_yarn = false});
  out.set_sliding_layers(full_period, full_period - 1);
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "gpt_oss",
                             .read_config = read_config,
                             .gguf_architecture = "gpt-oss",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .parts = llama::joined(parts)});
}

}  // namespace ck::families::gpt_oss
