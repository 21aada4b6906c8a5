#include "model/families/granite.hpp"

namespace ck::families::granite {
namespace {

Decoder read_config(const Json& config) {
  llama::Variant variant = variant_of(config);
  variant.mlp.bias = config.boolean_or("mlp_bias", false);
  return granite::read_variant(config, variant);
}

FeedForward read_feed_forward(gguf::Settings& settings, int64_t layer) {
  const int64_t shared_width = settings.of_layer("expert_shared_feed_forward_length", layer, 0, 0);
  const Mlp shared{.width = shared_width, .activation = "silu", .gated = true};
  if (settings.of_layer("expert_count", layer, 0, 0) != 0) {
    Experts experts = settings.experts(layer);
    if (shared_width != 0) experts.shared = shared;
    return experts;
  }
  // Granite 4 without experts has the shared MLP alone.
  settings.find("expert_used_count");
  Mlp mlp = settings.gated_mlp("silu", layer);
  return shared_width != 0 ? shared : mlp;
}

}  // namespace

llama::Variant variant_of(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  return {.default_vocab_size = 32000,
          .default_intermediate_size = 11008,
          .default_context_window = 2048,
          .attention = {
              .scale = read_factor(config, "attention_multiplier", 1), .qkv_bias = bias, .out_bias = bias}};
}

Decoder read_variant(const Json& config, const llama::Variant& variant) {
  Decoder decoder = llama::read_variant(config, variant);
  decoder.embedding_scale = read_factor(config, "embedding_multiplier", 1);
  decoder.logit_scale = 1 / read_factor(config, "logits_scaling", 1);
  for (Layer& layer : decoder.layers) layer.branch_scale = read_factor(config, "residual_multiplier", 1);
  return decoder;
}

void add_experts(const Json& config, int64_t shared_width, Decoder& decoder) {
  const Mlp mlp = std::get<Mlp>(decoder.layers.front().feed_forward);
  Experts experts = read_experts(config, 8, 2).shaped_like(mlp);
  experts.fused_gate_up = true;
  if (shared_width != 0)
    experts.shared = {
        .width = shared_width, .activation = mlp.activation, .gated = true, .fused_gate_up = true};
  for (Layer& layer : decoder.layers) layer.feed_forward = experts;
}

Decoder read_gguf(gguf::Settings& settings) { return read_gguf_layers(settings, false); }

Decoder read_gguf_layers(gguf::Settings& settings, bool may_lack_attention) {
  Decoder decoder = settings.rms_decoder();
  decoder.embedding_scale = settings.positive_or("embedding_scale", 1);
  decoder.logit_scale = 1 / settings.positive_or("logit_scale", 1);
  // Granite 4 states Mamba's sizes even if no layer has it. The last key is for images.
  for (const char* start : {"ssm.", "deepstack_mapping"}) settings.ignore(start);
  std::shared_ptr<const Rope> rope;
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    Attention attention;
    if (settings.of_layer("attention.head_count_kv", layer, 1, may_lack_attention ? 0 : 1) != 0) {
      attention = settings.attention(layer);
      attention.interleaved_qk = true;
      if (!rope) rope = settings.rope(attention.head_dim, decoder);
      // llama.cpp has this key for a switch.
      if (settings.boolean_or("rope.scaling.finetuned", true)) attention.rope = rope;
    }
    decoder.layers.push_back({.mixer = attention,
                              .feed_forward = read_feed_forward(settings, layer),
                              .branch_scale = settings.positive_or("residual_scale", 1)});
  }
  if (!rope) settings.ignore_attention();
  return decoder;
}

void write_gguf_layers(gguf::Description& out, std::string_view architecture) {
  out.start(architecture);
  out.set_number("embedding_scale", out.model.embedding_scale);
  out.set_number("logit_scale", 1 / out.model.logit_scale);
  out.set_number("residual_scale", out.model.layers.front().branch_scale);
  const Attention* attention = out.attention();
  out.set_rope(attention);
  if (attention != nullptr && attention->scale) out.set_number("attention.scale", *attention->scale);
  // In granitemoe, llama.cpp has no switch for RoPE.
  if (architecture != "granitemoe")
    out.set_boolean("rope.scaling.finetuned", attention != nullptr && attention->rope);
  out.keep("deepstack_mapping");
}

void write_gguf(gguf::Description& out) {
  write_gguf_layers(out, out.experts() == nullptr ? "granite" : "granitemoe");
}

Family describe() {
  return llama::with_layout({.name = "granite",
                             .read_config = read_config,
                             .gguf_architecture = "granite",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf});
}

}  // namespace ck::families::granite
