#include "model/families/qwen3_5.hpp"

namespace ck::families::qwen3_5_moe {
namespace {

Decoder read_config(const Json& config) {
  Decoder decoder = qwen3_5::read_hybrid(config, qwen3_5::variant_of(config, true));
  qwen3_5::read_experts(config, 256, 8, decoder);
  return decoder;
}

void write_gguf(gguf::Description& out) { qwen3_5::write_gguf_variant(out, "qwen35moe"); }

}  // namespace

Family describe() {
  return qwen3_5::with_layout({.name = "qwen3_5_moe",
                               .other_names = {"qwen3_5_moe_text"},
                               .wrappers = {{"qwen3_5_moe"}},
                               .read_config = read_config,
                               .gguf_architecture = "qwen35moe",
                               .read_gguf = qwen3_5::read_gguf,
                               .write_gguf = write_gguf});
}

}  // namespace ck::families::qwen3_5_moe
