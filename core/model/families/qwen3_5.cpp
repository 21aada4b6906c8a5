// Also published as Qwen3.6 and Qwen3.8. RoPE has three positions for each token, which in a text are all
// the same.
#include "model/families/qwen3_5.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/gguf/metadata.hpp"
#include "model/blocks/builder.hpp"

namespace ck::families::qwen3_5 {
namespace {

constexpr Part hybrid_parts[] = {
    {"mlp_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.post_attention_norm"},
    {.name = "qkv",
     .safetensors = "model.layers.{}.linear_attn.in_proj_qkv",
     .gguf = "blk.{}.attn_qkv",
     .lora = true},
    {.name = "delta_gate",
     .safetensors = "model.layers.{}.linear_attn.in_proj_z",
     .gguf = "blk.{}.attn_gate",
     .lora = true},
    {.name = "qkv_gate", .gguf = "blk.{}.attn_qkv_gate"},
    {.name = "delta_beta",
     .safetensors = "model.layers.{}.linear_attn.in_proj_b",
     .gguf = "blk.{}.ssm_beta",
     .lora = true},
    {.name = "delta_dt",
     .safetensors = "model.layers.{}.linear_attn.in_proj_a",
     .gguf = "blk.{}.ssm_alpha",
     .lora = true},
    {.name = "delta_beta_dt", .gguf = "blk.{}.ssm_beta_alpha"},
    {.name = "delta_conv",
     .safetensors = "model.layers.{}.linear_attn.conv1d",
     .gguf = "blk.{}.ssm_conv1d",
     .holder = Holder::convolution},
    {.name = "delta_step",
     .safetensors = "model.layers.{}.linear_attn.dt_bias",
     .gguf = "blk.{}.ssm_dt.bias",
     .initial = Initial::ones,
     .holder = Holder::parameter},
    {.name = "delta_step", .gguf = "blk.{}.ssm_dt"},
    {.name = "delta_rate",
     .safetensors = "model.layers.{}.linear_attn.A_log",
     .gguf = "blk.{}.ssm_a",
     .initial = Initial::log_of_uniform,
     .holder = Holder::parameter},
    {"delta_norm", "model.layers.{}.linear_attn.norm", "blk.{}.ssm_norm"},
    {.name = "delta_out",
     .safetensors = "model.layers.{}.linear_attn.out_proj",
     .gguf = "blk.{}.ssm_out",
     .lora = true},
    {.name = "shared_gate",
     .safetensors = "model.layers.{}.mlp.shared_expert.gate_proj",
     .gguf = "blk.{}.ffn_gate_shexp",
     .lora = true},
    {.name = "shared_up",
     .safetensors = "model.layers.{}.mlp.shared_expert.up_proj",
     .gguf = "blk.{}.ffn_up_shexp",
     .lora = true},
    {.name = "shared_down",
     .safetensors = "model.layers.{}.mlp.shared_expert.down_proj",
     .gguf = "blk.{}.ffn_down_shexp",
     .lora = true},
    {.name = "shared_weight",
     .safetensors = "model.layers.{}.mlp.shared_expert_gate",
     .gguf = "blk.{}.ffn_gate_inp_shexp",
     .lora = true},
};

Experts with_shared(Experts experts, int64_t width) {
  experts.shared = Mlp{.width = width, .activation = experts.activation, .gated = true};
  experts.weighs_shared = true;
  return experts;
}

GatedDelta read_delta(gguf::Settings& settings) {
  GatedDelta delta{.key_heads = settings.at("ssm.group_count").integer(1, max_width),
                   .value_heads = settings.at("ssm.time_step_rank").integer(1, max_width),
                   .key_dim = settings.at("ssm.state_size").integer(1, max_head_dim),
                   .taps = settings.at("ssm.conv_kernel").integer(1, max_taps),
                   // Converters reorder the value heads. Only Ollama's says so.
                   .tiled = settings.boolean_or("ssm.v_head_reordered", true)};
  const gguf::Entry& values = settings.at("ssm.inner_size");
  if (values.integer(1, max_width) % delta.value_heads != 0) values.reject("it is not whole value heads");
  delta.value_dim = values.integer(1, max_width) / delta.value_heads;
  delta.check();
  return delta;
}

FeedForward read_feed_forward(gguf::Settings& settings, int64_t layer) {
  if (!settings.stores("router", ".weight", layer)) {
    return settings.gated_mlp("silu", layer);
  }
  Experts experts = settings.experts(layer);
  if (!settings.boolean_or("norm_top_k_prob", true)) experts.routing = "softmax";
  return with_shared(experts, settings.of_layer("expert_shared_feed_forward_length", layer));
}

Decoder read_config(const Json& config) { return read_hybrid(config, variant_of(config, false)); }

/// The places of `first` columns that stay, and then of the value heads' `width` columns each, when value
/// head i is to take key head i mod their number.
std::vector<int64_t> tiled_order(const GatedDelta& delta, int64_t first, int64_t width) {
  std::vector<int64_t> order(first + delta.value_heads * width);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t head = 0; head < delta.value_heads; ++head) {
    const int64_t grouped =
        head % delta.key_heads * (delta.value_heads / delta.key_heads) + head / delta.key_heads;
    std::iota(&order[first + head * width], order.data() + first + (head + 1) * width,
              first + grouped * width);
  }
  return order;
}

// llama.cpp knows only that order.
void tile_value_heads(GatedDelta& delta, int layer, gguf::Description& out) {
  if (std::exchange(delta.tiled, true) || delta.key_heads == delta.value_heads || delta.key_heads == 1)
    return;
  const auto order_of = [&](const char* part) -> gguf::Reordering& {
    return out.reorderings[GraphBuilder::name_in_layer(layer, part) + ".weight"];
  };
  for (const char* part : {"qkv", "delta_conv"})
    order_of(part).rows = tiled_order(delta, 2 * delta.key_heads * delta.key_dim, delta.value_dim);
  for (const char* part : {"delta_beta", "delta_dt", "delta_step", "delta_rate"})
    order_of(part).rows = tiled_order(delta, 0, 1);
  order_of("delta_gate").rows = order_of("delta_out").columns = tiled_order(delta, 0, delta.value_dim);
}

void write_gguf(gguf::Description& out) { write_gguf_variant(out, "qwen35"); }

}  // namespace

llama::Variant variant_of(const Json& config, bool with_experts) {
  const bool bias = config.boolean_or("attention_bias", false);
  return {
      .default_vocab_size = 248320,
      .default_intermediate_size = 12288,
      .default_context_window = 32768,
      .default_hidden_size = with_experts ? 2048 : 4096,
      .default_layers = with_experts ? 40 : 32,
      .default_heads = 16,
      .default_kv_heads = with_experts ? 2 : 4,
      .default_head_dim = 256,
      .other_layer_types = {"linear_attention"},
      .rope = RopeOptions{.partial = 0.25},
      .attention = {.qk_norm = true, .qkv_bias = bias, .out_bias = bias, .gate = Attention::Gate::beside_q}};
}

Decoder read_hybrid(const Json& config, const llama::Variant& variant) {
  Decoder decoder = llama::read_variant(config, variant);
  decoder.norm.plus_one = true;
  const GatedDelta delta{.key_heads = read_size(config, "linear_num_key_heads", 16),
                         .value_heads = read_size(config, "linear_num_value_heads", 32),
                         .key_dim = read_size(config, "linear_key_head_dim", 128, max_head_dim),
                         .value_dim = read_size(config, "linear_value_head_dim", 128, max_head_dim),
                         .taps = read_size(config, "linear_conv_kernel_dim", 4, max_taps),
                         .conv_activation = read_activation(config, "hidden_act", "silu"),
                         .log_rate = true};
  try {
    delta.check();
  } catch (const Error& error) {
    config.reject(error.what());
  }
  const std::vector<Json> types = read_layer_types(config, std::ssize(decoder.layers));
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    const bool is_linear = types.empty() ? (i + 1) % read_size(config, "full_attention_interval", 4) != 0
                                         : types[i].string() == "linear_attention";
    if (is_linear) decoder.layers[i].mixer = delta;
  }
  return decoder;
}

void read_experts(const Json& config, int64_t default_count, int64_t default_chosen, Decoder& decoder) {
  Experts experts = ck::read_experts(config, default_count, default_chosen)
                        .shaped_like(std::get<Mlp>(decoder.layers.front().feed_forward));
  experts.width = read_size(config, "moe_intermediate_size", 512);
  experts.fused_gate_up = true;
  for (Layer& layer : decoder.layers)
    layer.feed_forward = with_shared(experts, read_size(config, "shared_expert_intermediate_size", 512));
}

Decoder read_gguf(gguf::Settings& settings) {
  // Converters have three ways to say which layers are recurrent. The tensors say it in all files.
  for (const char* key : {"full_attention_interval", "attention.recurrent_layers", "rope.dimension_sections",
                          "rope.mrope_", "mrope_sections"})
    settings.ignore(key);
  Decoder decoder = settings.rms_decoder();
  const GatedDelta delta = read_delta(settings);
  std::shared_ptr<const Rope> rope;
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    decoder.layers.push_back({delta, read_feed_forward(settings, layer)});
    if (!settings.stores("attention_out", ".weight", layer)) continue;
    Attention attention = settings.attention(layer);
    if (!rope) rope = settings.rope(attention.head_dim, decoder, {.may_be_partial = true});
    attention.rope = rope;
    attention.qk_norm = true;
    attention.gate = Attention::Gate::beside_q;
    decoder.layers.back().mixer = attention;
  }
  return decoder;
}

void write_gguf_variant(gguf::Description& out, std::string_view architecture) {
  const auto* delta = out.mixer<GatedDelta>();
  const Attention* attention = out.attention();
  if (delta == nullptr || attention == nullptr)
    fail("{} needs both attention and the delta rule", architecture);
  out.start(architecture);
  out.set_size("attention.head_count_kv", attention->kv_heads);
  out.set_rope(attention);
  out.set_rope_sections({11, 11, 10});
  out.set_size("ssm.group_count", delta->key_heads);
  out.set_size("ssm.time_step_rank", delta->value_heads);
  out.set_size("ssm.state_size", delta->key_dim);
  out.set_size("ssm.inner_size", delta->value_heads * delta->value_dim);
  out.set_size("ssm.conv_kernel", delta->taps);
  std::vector<bool> recurs;
  for (Layer& layer : out.model.layers) {
    auto* own = std::get_if<GatedDelta>(&layer.mixer);
    if (own != nullptr) tile_value_heads(*own, static_cast<int>(recurs.size()), out);
    recurs.push_back(own != nullptr);
  }
  out.metadata.set_list(out.key("attention.recurrent_layers"), recurs);
  // Older releases of llama.cpp go by this alone.
  out.set_size("full_attention_interval", std::ranges::find(recurs, false) - recurs.begin() + 1);
}

Family with_layout(Family family) {
  family.add_missing_parts(llama::joined(hybrid_parts, llama::qk_norm_parts, llama::expert_parts));
  return llama::with_layout(std::move(family));
}

Family describe() {
  return with_layout({.name = "qwen3_5",
                      .other_names = {"qwen3_5_text"},
                      .wrappers = {{"qwen3_5"}},
                      .read_config = read_config,
                      .gguf_architecture = "qwen35",
                      .read_gguf = read_gguf,
                      .write_gguf = write_gguf});
}

}  // namespace ck::families::qwen3_5
