#include "model/families/granite.hpp"

namespace ck::families::granitemoe {
namespace {

Decoder read_config(const Json& config) {
  Decoder decoder = granite::read_variant(config, granite::variant_of(config));
  const std::optional<Json> shared = config.find("shared_intermediate_size");
  const bool has_shared = shared && config.string_or("model_type", "") == "granitemoeshared";
  granite::add_experts(config, has_shared ? shared->integer(0, max_width) : 0, decoder);
  return decoder;
}

}  // namespace

Family describe() {
  return llama::with_layout({.name = "granitemoe",
                             .other_names = {"granitemoeshared"},
                             .read_config = read_config,
                             .gguf_architecture = "granitemoe",
                             .read_gguf = granite::read_gguf,
                             .write_gguf = granite::write_gguf,
                             .parts = llama::joined(granite::expert_parts)});
}

}  // namespace ck::families::granitemoe
