#include "model/families/lfm2.hpp"

namespace ck::families::lfm3 {
namespace {

constexpr Part parts[] = {
    {.name = "attention_gate",
     .safetensors = "model.layers.{}.self_attn.g_proj",
     .gguf = "blk.{}.attn_gate",
     .lora = true},
    {"attention_gate", "model.layers.{}.self_attn.gate_proj"},
    {.name = "attention_out",
     .safetensors = "model.layers.{}.self_attn.o_proj",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {"attention_post_norm", "model.layers.{}.post_operator_norm", "blk.{}.post_attention_norm"},
    {"mlp_post_norm", "model.layers.{}.post_ffn_norm", "blk.{}.post_ffw_norm"},
    {"final_norm", "model.embedding_norm", "output_norm"},
};

constexpr RopeOptions rope_options{.default_theta = 1e6, .default_parameters = R"({
    "sliding_attention": {"rope_theta": 1e4},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5}})"};

constexpr gguf::RopeKeys sliding_keys{.theta = "rope.freq_base_swa", .scaled = false};

llama::Variant variant_of(const Json& config) {
  llama::Variant variant = lfm2::variant_of();
  variant.default_vocab_size = 128000;
  variant.default_intermediate_size = 7680;
  variant.default_hidden_size = 2048;
  variant.default_layers = 24;
  variant.default_heads = 16;
  variant.default_kv_heads = 4;
  variant.default_head_dim = 128;
  variant.sliding_window = read_nullable_size(config, "sliding_window", 256, max_positions);
  variant.rope.reset();
  variant.attention.qkv_bias = variant.attention.out_bias = config.boolean_or("attention_bias", false);
  if (config.boolean_or("use_attention_gate", true)) variant.attention.gate = Attention::Gate::per_head;
  return variant;
}

Decoder read_config(const Json& config) {
  Decoder decoder = lfm2::read_variant(config, variant_of(config));
  decoder.norm.eps = read_epsilon(config, "rms_norm_eps", decoder.norm.eps);
  lfm2::add_convolutions(config, 7, decoder, [](int64_t layer) { return layer == 0 || layer % 2 != 0; });
  const Json parameters = rope_parameters_of(config, rope_options);
  const bool has_types = config.find("layer_types").has_value();
  ByName<std::shared_ptr<const Rope>> ropes;
  for (size_t i = 0; i < decoder.layers.size(); ++i) {
    Layer& layer = decoder.layers[i];
    layer.norms.after_mixer = layer.norms.after_feed_forward = config.boolean_or("use_sandwich_norm", true);
    auto* attention = std::get_if<Attention>(&layer.mixer);
    if (attention == nullptr) continue;
    const bool slides = has_types ? attention->window != 0 : i % 4 == 0;
    if (!slides) attention->window = 0;
    const char* type = slides ? "sliding_attention" : "full_attention";
    if (!ropes.contains(type))
      ropes[type] =
          read_rope_parameters(parameters.at(type), config, attention->head_dim, decoder, rope_options);
    attention->rope = ropes[type];
  }
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = lfm2::read_gguf(settings);
  settings.find(sliding_keys.theta);
  std::shared_ptr<const Rope> sliding_rope;
  for (int64_t i = 0; i < std::ssize(decoder.layers); ++i) {
    Layer& layer = decoder.layers[i];
    layer.norms.after_mixer = layer.norms.after_feed_forward = settings.stores("mlp_post_norm", ".weight", i);
    const bool slides = settings.slides(i, 1);
    auto* attention = std::get_if<Attention>(&layer.mixer);
    if (attention == nullptr) continue;
    if (settings.stores("attention_gate", ".weight", i)) attention->gate = Attention::Gate::per_head;
    if (slides) {
      if (!sliding_rope) sliding_rope = settings.rope(attention->head_dim, decoder, sliding_keys);
      attention->rope = sliding_rope;
    }
    attention->window = slides ? settings.of_layer("attention.sliding_window", i, {}, 1, max_positions) : 0;
  }
  return decoder;
}

void write_gguf(gguf::Description& out) {
  lfm2::write_gguf_layers(out, "lfm3");
  out.metadata.set_list(out.key("attention.sliding_window_pattern"), out.sliding_layers());
  out.set_rope(out.attention_that_slides(false));
  out.set_rope(out.attention_that_slides(true), sliding_keys);
}

}  // namespace

Family describe() {
  return lfm2::with_layout({.name = "lfm3",
                            .wrappers = {{"lfm3_vl", true}},
                            .read_config = read_config,
                            .gguf_architecture = "lfm3",
                            .read_gguf = read_gguf,
                            .write_gguf = write_gguf,
                            .parts = llama::joined(parts, llama::qk_norm_parts)});
}

}  // namespace ck::families::lfm3
