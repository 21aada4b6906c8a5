#include "model/families/llama.hpp"

namespace ck::families::phi3 {
namespace {

constexpr Part parts[] = {
    {.name = "qkv",
     .safetensors = "model.layers.{}.self_attn.qkv_proj",
     .gguf = "blk.{}.attn_qkv",
     .lora = true},
    {.name = "gate_up",
     .safetensors = "model.layers.{}.mlp.gate_up_proj",
     .gguf = "blk.{}.ffn_up",
     .lora = true},
    {.name = "up"},
};

// The long models state a window that no text reaches.
void drop_idle_windows(Decoder& decoder) {
  for (Layer& layer : decoder.layers) {
    int64_t& window = std::get<Attention>(layer.mixer).window;
    if (window >= decoder.context_window) window = 0;
  }
}

Decoder read_config(const Json& config) {
  Decoder decoder = llama::read_variant(
      config, {.default_vocab_size = 32064,
               .default_intermediate_size = 8192,
               .default_context_window = 4096,
               .default_hidden_size = 3072,
               .default_epsilon = 1e-5,
               .sliding_window = read_nullable_size(config, "sliding_window", 0, max_positions),
               .rope = RopeOptions{.partial = 1, .long_from = 4096},
               .attention = {.fused_qkv = true},
               .mlp = {.fused_gate_up = true}});
  drop_idle_windows(decoder);
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = llama::read_gguf_variant(settings, {.rope = {.may_be_partial = true}});
  for (Layer& layer : decoder.layers) std::get<Mlp>(layer.feed_forward).fused_gate_up = true;
  drop_idle_windows(decoder);
  return decoder;
}

// llama.cpp's converter always writes these two keys, and its older releases need them.
void write_gguf(gguf::Description& out) {
  llama::write_gguf_variant(out, "phi3");
  const Attention& attention = *out.attention();
  out.set_size("attention.sliding_window", attention.window);
  if (attention.rope->divisors.empty())
    out.set_size("rope.scaling.original_context_length", out.model.context_window);
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "phi3",
                             .read_config = read_config,
                             .gguf_architecture = "phi3",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .parts = llama::joined(parts),
                             .dropouts = {{"resid_pdrop", Dropout::Place::branches}}});
}

}  // namespace ck::families::phi3
