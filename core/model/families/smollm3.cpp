#include <fmt/core.h>

#include "model/families/llama.hpp"

namespace ck::families::smollm3 {
namespace {

constexpr int64_t usual_interval = 4;

// Despite its name, no_rope_layers has a 1 for each layer that has RoPE.
std::vector<bool> layers_with_rope(const Json& config, size_t layers) {
  const std::optional<Json> list = config.find("no_rope_layers");
  const std::vector<Json> entries = list ? list->items() : std::vector<Json>();
  if (list && entries.size() < layers)
    list->reject(fmt::format("{} entries for {} layers", entries.size(), layers));
  const int64_t interval = read_size(config, "no_rope_layer_interval", usual_interval);
  std::vector<bool> turns(layers);
  for (size_t i = 0; i < layers; ++i)
    turns[i] = list ? entries[i].integer(0, 1) == 1 : (i + 1) % interval != 0;
  return turns;
}

Decoder read_config(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  const bool slides = config.boolean_or("use_sliding_window", false);
  Decoder decoder = llama::read_variant(
      config, {.default_vocab_size = 128256,
               .default_intermediate_size = 11008,
               .default_context_window = 32768,
               .default_hidden_size = 2048,
               .default_layers = 36,
               .default_heads = 16,
               .default_kv_heads = 4,
               .tied_by_default = true,
               .sliding_window = slides ? read_nullable_size(config, "sliding_window", 0, max_positions) : 0,
               .rope = RopeOptions{.default_theta = 2e6},
               .attention = {.qkv_bias = bias, .out_bias = bias},
               .mlp = {.bias = config.boolean_or("mlp_bias", false)}});
  const std::vector<bool> turns = layers_with_rope(config, decoder.layers.size());
  for (size_t index = 0; Layer & layer : decoder.layers) {
    auto& attention = std::get<Attention>(layer.mixer);
    if (!turns[index++]) attention.rope.reset();
    if (attention.rope && !config.find("layer_types")) attention.window = 0;
  }
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = llama::read_gguf_variant(settings, {.interleaved_qk = true});
  for (int64_t index = 0; index < std::ssize(decoder.layers); ++index) {
    const int64_t usually = (index + 1) % usual_interval == 0 ? 0 : 1;
    if (settings.of_layer("attention.rope_pattern", index, usually, 0, 1) == 0)
      std::get<Attention>(decoder.layers[index].mixer).rope.reset();
  }
  return decoder;
}

void write_gguf(gguf::Description& out) {
  llama::write_gguf_variant(out, "smollm3");
  const auto turns = out.of_attention<bool>([](const Attention& block) { return block.rope != nullptr; });
  out.metadata.set_list(out.key("attention.rope_pattern"), turns);
  for (int64_t index = 0; index < std::ssize(turns); ++index) {
    if (turns[index] != ((index + 1) % usual_interval != 0))
      fail("llama.cpp leaves RoPE out of each fourth layer, whatever no_rope_layers says");
  }
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "smollm3",
                             .read_config = read_config,
                             .gguf_architecture = "smollm3",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf});
}

}  // namespace ck::families::smollm3
