#include "model/config.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "model/config/quantization.hpp"
#include "model/config/readout.hpp"
#include "model/family.hpp"

namespace ck {
namespace {

/// Keys that any family's config may hold, and that must be absent, null, false or empty.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> unsupported_options{{
    {"add_cross_attention", "cross-attention is not supported"},
    {"per_layer_config", "settings that differ by layer are not supported"},
    {"kv_sharing_modes", "layers that share a KV cache are not supported"},
    {"rope_interleaved", "interleaved RoPE is not supported"},
    {"transformers_weights", "a weight file named in the config is not supported"},
}};

void refuse_unsupported_options(const Json& config, bool reads_per_layer_config) {
  check_quantization(config);
  for (const auto& [key, cause] : unsupported_options) {
    if (reads_per_layer_config && key == "per_layer_config") continue;
    const std::optional<Json> option = config.find(key);
    if (option && option->dump() != "false" && option->dump() != "{}") option->reject(cause);
  }
}

bool has_name(const Family& family, std::string_view type) {
  return family.name == type || std::ranges::count(family.other_names, type) != 0;
}

/// A config's text model.
struct TextModelConfig {
  const Family* family;
  Json config;
  const Wrapper* wrapper = nullptr;
};

std::optional<TextModelConfig> unwrap(const Json& config, std::string_view type) {
  const Json text = config.find("text_config").value_or(Json::parse("{}", "text_config"));
  const std::string_view text_type = text.string_or("model_type", type);
  bool is_wrapper = false;
  for (const Family& family : all_families()) {
    const auto wrapper = std::ranges::find(family.wrappers, type, &Wrapper::name);
    if (wrapper == family.wrappers.end()) continue;
    if (text_type == type || has_name(family, text_type)) return TextModelConfig{&family, text, &*wrapper};
    is_wrapper = true;
  }
  if (is_wrapper) text.at("model_type").reject(fmt::format("\"{}\" is not supported in {}", text_type, type));
  return std::nullopt;
}

TextModelConfig text_model_of(const Json& config) {
  const std::optional<Json> type = config.find("model_type");
  if (!type) config.reject(R"(it has neither the "model_type" of a config nor the "nodes" of a graph)");
  const Families all = all_families();
  const auto named =
      std::ranges::find_if(all, [&](const Family& family) { return has_name(family, type->string()); });
  if (named == all.end() || config.find("text_config")) {
    if (std::optional<TextModelConfig> text = unwrap(config, type->string())) return *std::move(text);
  }
  if (named != all.end()) return {&*named, config};
  std::set<std::string_view> known;
  for (const Family& family : all) {
    known.insert(family.name);
    for (const Wrapper& wrapper : family.wrappers) known.insert(wrapper.name);
  }
  const bool has_both = config.boolean_or("is_encoder_decoder", false);
  type->reject(fmt::format("{} is {}not supported; ckernel runs these: {}", type->dump(),
                           has_both ? "an encoder-decoder model, which is " : "", fmt::join(known, ", ")));
}

// transformers 5 renamed the key.
std::string_view dtype_name(const Json& config, std::string_view fallback) {
  return config.string_or("dtype", config.string_or("torch_dtype", fallback));
}

DType dtype_named(std::string_view name) {
  if (name == "bfloat16") return DType::bf16;
  return name == "float16" ? DType::fp16 : DType::fp32;
}

}  // namespace

Decoder read_config(const Json& config) {
  const auto [family, text, wrapper] = text_model_of(config);
  refuse_unsupported_options(config, family->reads_per_layer_config);
  refuse_unsupported_options(text, family->reads_per_layer_config);
  Decoder decoder = family->read_config(text);
  for (const Json& level : {config, text}) {
    if (!decoder.is_two_way() && !level.boolean_or("is_causal", true))
      level.at("is_causal").reject("bidirectional attention is not supported in this family");
  }
  decoder.can_encode = family->read_classifier != nullptr && (wrapper == nullptr || decoder.is_two_way());
  if (decoder.can_encode) decoder.readout = read_readout(text, *family, decoder);
  constexpr std::string_view tie = "tie_word_embeddings";
  if (wrapper != nullptr)
    decoder.tied_head =
        config.boolean_or(tie, text.boolean_or(tie, wrapper->tied_head && !wrapper->has_own_head));
  decoder.may_tie_head = wrapper != nullptr && wrapper->tied_head && !config.find(tie) && !text.find(tie);
  family->claim(decoder, Format::safetensors);
  decoder.dtype = dtype_named(dtype_name(config, dtype_name(text, "")));
  return decoder;
}

}  // namespace ck
