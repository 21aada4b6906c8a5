#include "model/config.hpp"

#include <array>

#include <fmt/format.h>

#include "model/family.hpp"

namespace ck {
namespace {

/// Keys that any family's config may hold, and that must be absent, null, false or empty.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> unsupported_options{{
    {"quantization_config", "quantised checkpoints are not supported; use the unquantised model"},
    {"add_cross_attention", "cross-attention is not supported"},
    {"per_layer_config", "settings that differ by layer are not supported"},
    {"kv_sharing_modes", "layers that share a KV cache are not supported"},
    {"rope_interleaved", "interleaved RoPE is not supported"},
    {"transformers_weights", "a weight file named in the config is not supported"},
}};

void refuse_unsupported_options(const Json& config) {
  for (const auto& [key, cause] : unsupported_options) {
    const std::optional<Json> option = config.find(key);
    if (option && option->dump() != "false" && option->dump() != "{}") option->reject(cause);
  }
  if (!config.boolean_or("is_causal", true)) {
    config.at("is_causal").reject("bidirectional attention is not supported");
  }
}

std::string_view kind_of_model(const Json& config, std::string_view model_type) {
  if (config.boolean_or("is_encoder_decoder", false)) return "an encoder-decoder model, which is ";
  const bool encoder =
      model_type.find("bert") != std::string_view::npos || model_type == "electra" || model_type == "mpnet";
  return encoder ? "an encoder model, which is " : "";
}

const Family& family_of(const Json& config) {
  const std::optional<Json> type = config.find("model_type");
  if (!type) config.reject(R"(it has neither the "model_type" of a config nor the "nodes" of a graph)");
  std::vector<std::string_view> known;
  for (const Family& family : all_families()) {
    if (family.name == type->string()) return family;
    known.push_back(family.name);
  }
  type->reject(fmt::format("{} is {}not supported; ckernel runs these decoders: {}", type->dump(),
                           kind_of_model(config, type->string()), fmt::join(known, ", ")));
}

// transformers 5 renamed the key.
DType dtype_of(const Json& config) {
  const std::string_view name = config.string_or("dtype", config.string_or("torch_dtype", ""));
  if (name == "bfloat16") return DType::bf16;
  return name == "float16" ? DType::fp16 : DType::fp32;
}

}  // namespace

Decoder read_config(const Json& config) {
  const Family& family = family_of(config);
  refuse_unsupported_options(config);
  Decoder decoder = family.read_config(config);
  decoder.family = family.name;
  decoder.parts = family.stored_parts(Format::safetensors);
  decoder.dtype = dtype_of(config);
  return decoder;
}

}  // namespace ck
