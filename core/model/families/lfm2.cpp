#include "model/families/lfm2.hpp"

#include <algorithm>

namespace ck::families::lfm2 {
namespace {

constexpr int64_t usual_taps = 3;

constexpr Part parts[] = {
    {"attention_norm", "model.layers.{}.operator_norm", "blk.{}.attn_norm"},
    {.name = "conv_in",
     .safetensors = "model.layers.{}.conv.in_proj",
     .gguf = "blk.{}.shortconv.in_proj",
     .lora = true},
    {.name = "conv",
     .safetensors = "model.layers.{}.conv.conv",
     .gguf = "blk.{}.shortconv.conv",
     .holder = Holder::convolution},
    {.name = "conv_out",
     .safetensors = "model.layers.{}.conv.out_proj",
     .gguf = "blk.{}.shortconv.out_proj",
     .lora = true},
    {"q_norm", "model.layers.{}.self_attn.q_layernorm", "blk.{}.attn_q_norm"},
    {"k_norm", "model.layers.{}.self_attn.k_layernorm", "blk.{}.attn_k_norm"},
    {.name = "attention_out",
     .safetensors = "model.layers.{}.self_attn.out_proj",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {"mlp_norm", "model.layers.{}.ffn_norm", "blk.{}.ffn_norm"},
    {.name = "gate",
     .safetensors = "model.layers.{}.feed_forward.w1",
     .gguf = "blk.{}.ffn_gate",
     .lora = true},
    {.name = "up", .safetensors = "model.layers.{}.feed_forward.w3", .gguf = "blk.{}.ffn_up", .lora = true},
    {.name = "down",
     .safetensors = "model.layers.{}.feed_forward.w2",
     .gguf = "blk.{}.ffn_down",
     .lora = true},
    {"final_norm", "model.embedding_norm", "token_embd_norm"},
};

int64_t mlp_width(const Json& config) {
  const int64_t stated = read_size(config, "block_ff_dim", read_size(config, "intermediate_size", 12288));
  if (!config.boolean_or("block_auto_adjust_ff_dim", true)) return stated;
  const int64_t shrunk = 2 * stated / 3;
  const auto turns_off = [](const auto& member) {
    return member.first == "block_ffn_dim_multiplier" && member.second.is_null();
  };
  const int64_t multiple =
      std::ranges::any_of(config.members(), turns_off) ? 1 : read_size(config, "block_multiple_of", 256);
  const double width = read_factor(config, "block_ffn_dim_multiplier", 1) * static_cast<double>(shrunk);
  if (width < 1 || width > max_width) config.reject("its block_ keys give the MLP no usable width");
  return (static_cast<int64_t>(width) + multiple - 1) / multiple * multiple;
}

Decoder read_config(const Json& config) {
  Decoder decoder = read_layers(config, variant_of());
  const int64_t width = mlp_width(config);
  for (Layer& layer : decoder.layers) std::get<Mlp>(layer.feed_forward).width = width;
  return decoder;
}

void write_gguf(gguf::Description& out) {
  write_gguf_layers(out, "lfm2");
  out.set_rope(out.attention());
}

}  // namespace

llama::Variant variant_of() {
  return {.default_vocab_size = 65536,
          .default_intermediate_size = 12288,
          .default_context_window = 128000,
          .default_hidden_size = 2560,
          .default_kv_heads = 8,
          .default_epsilon = 1e-5,
          .tied_by_default = true,
          .other_layer_types = {"conv", "attention"},
          .rope = RopeOptions{.default_theta = 1e6},
          .attention = {.qk_norm = true}};
}

Decoder read_variant(const Json& config, const llama::Variant& variant) {
  Decoder decoder = llama::read_variant(config, variant);
  decoder.norm.eps = read_epsilon(config, "norm_eps", variant.default_epsilon);
  for (Layer& layer : decoder.layers) std::get<Mlp>(layer.feed_forward).activation = "silu";
  return decoder;
}

void add_convolutions(const Json& config, int64_t default_taps, Decoder& decoder,
                      const std::function<bool(int64_t layer)>& usually) {
  const ShortConv conv{.taps = read_size(config, "conv_L_cache", default_taps, max_taps),
                       .bias = config.boolean_or("conv_bias", false)};
  const std::vector<Json> types = read_layer_types(config, std::ssize(decoder.layers));
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    if (types.empty() ? usually(i) : types[i].string() == "conv") decoder.layers[i].mixer = conv;
  }
}

Decoder read_layers(const Json& config, const llama::Variant& variant) {
  Decoder decoder = lfm2::read_variant(config, variant);
  decoder.tied_head = config.boolean_or("tie_embedding", decoder.tied_head);
  const std::optional<Json> listed = config.find("full_attn_idxs");
  std::vector<bool> attends(decoder.layers.size(), !listed);
  if (listed && !config.find("layer_types")) {
    for (const Json& index : listed->items()) {
      // A model that was cut short may still list its later layers.
      if (index.integer(0, max_layers) < std::ssize(attends)) attends[index.integer()] = true;
    }
  }
  add_convolutions(config, usual_taps, decoder, [&](int64_t layer) { return !attends[layer]; });
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = settings.rms_decoder();
  const int64_t taps = settings.of_layer("shortconv.l_cache", 0, {}, 1, max_taps);
  std::shared_ptr<const Rope> rope;
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    const Mlp mlp = settings.gated_mlp("silu", layer);
    if (settings.of_layer("attention.head_count_kv", layer, 1, 0) == 0) {
      decoder.layers.push_back({ShortConv{taps, settings.stores("conv", ".bias", layer)}, mlp});
      continue;
    }
    Attention attention = settings.attention(layer);
    if (!rope) rope = settings.rope(attention.head_dim, decoder);
    attention.qk_norm = true;
    attention.rope = rope;
    decoder.layers.push_back({attention, mlp});
  }
  if (!rope) settings.ignore_attention();
  return decoder;
}

void write_gguf_layers(gguf::Description& out, std::string_view architecture) {
  out.start(architecture);
  const auto* conv = out.mixer<ShortConv>();
  out.set_size("shortconv.l_cache", conv == nullptr ? usual_taps : conv->taps);
}

Family with_layout(Family family) {
  family.add_missing_parts(parts);
  return llama::with_layout(std::move(family));
}

Family describe() {
  return lfm2::with_layout({.name = "lfm2",
                            .wrappers = {{"lfm2_vl", true}},
                            .read_config = read_config,
                            .gguf_architecture = "lfm2",
                            .read_gguf = read_gguf,
                            .write_gguf = write_gguf});
}

}  // namespace ck::families::lfm2
