// The text of Qwen3-VL. Its RoPE has three positions for each token, which in a text are all the same.
#include "model/families/llama.hpp"

namespace ck::families::qwen3_vl {
namespace {

Decoder read_config(const Json& config) {
  const bool bias = config.boolean_or("attention_bias", false);
  return llama::read_variant(config, {.default_vocab_size = 151936,
                                      .default_intermediate_size = 22016,
                                      .default_context_window = 128000,
                                      .default_kv_heads = 32,
                                      .default_head_dim = 128,
                                      .rope = RopeOptions{.default_theta = 5e5},
                                      .attention = {.qk_norm = true, .qkv_bias = bias, .out_bias = bias}});
}

Decoder read_gguf(gguf::Settings& settings) {
  for (const char* key : {"rope.dimension_sections", "n_deepstack_layers"}) settings.ignore(key);
  return llama::read_gguf_variant(settings, {.qk_norm = true});
}

void write_gguf(gguf::Description& out) {
  llama::write_gguf_variant(out, "qwen3vl");
  out.set_rope_sections({24, 20, 20});
  // The tower's projector, which is a file of its own, adds to so many layers.
  out.keep("n_deepstack_layers");
  const std::optional<Json> tower =
      out.source_config ? out.source_config->find("vision_config") : std::nullopt;
  if (const std::optional<Json> layers = tower ? tower->find("deepstack_visual_indexes") : std::nullopt)
    out.set_size("n_deepstack_layers", std::ssize(layers->items()));
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "qwen3_vl_text",
                             .wrappers = {{"qwen3_vl"}},
                             .read_config = read_config,
                             .gguf_architecture = "qwen3vl",
                             .read_gguf = read_gguf,
                             .write_gguf = write_gguf,
                             .parts = llama::joined(llama::qk_norm_parts)});
}

}  // namespace ck::families::qwen3_vl
