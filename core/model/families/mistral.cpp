#include "model/families/llama.hpp"

namespace ck::families::mistral {
namespace {

Decoder read_config(const Json& config) {
  const int64_t sliding_window = read_nullable_size(config, "sliding_window", 4096, max_positions);
  return llama::read_variant(config, {.default_vocab_size = 32000,
                                      .default_intermediate_size = 14336,
                                      .default_context_window = 131072,
                                      .default_kv_heads = 8,
                                      .sliding_window = sliding_window});
}

void write_gguf(gguf::Description& out) {
  const bool is_wrapped = out.source_config && out.source_config->find("text_config");
  llama::write_gguf_variant(out, is_wrapped ? "mistral3" : "llama");
}

}  // namespace

// Its GGUF files have Llama's architecture, or Ministral 3's.
Family describe() {
  return llama::with_layout({.name = "mistral",
                             .wrappers = {{.name = "mistral3", .tied_head = true, .has_own_head = true}},
                             .read_config = read_config,
                             .write_gguf = write_gguf});
}

}  // namespace ck::families::mistral
