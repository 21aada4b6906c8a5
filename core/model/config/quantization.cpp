#include "model/config/quantization.hpp"

#include <limits>

#include "support/error.hpp"

namespace ck {
namespace {

std::optional<Json> quantization_in(const Json& config) {
  std::optional<Json> settings = config.find("quantization_config");
  if (settings && (settings->dump() == "false" || settings->dump() == "{}")) settings.reset();
  return settings;
}

ScaleBlock block_in(const Json& settings) {
  const std::optional<Json> size = settings.find("weight_block_size");
  if (!size) return {128, 128};
  const std::vector<Json> extents = size->items();
  if (extents.size() != 2) size->reject("expected a list of two numbers");
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  return {extents[0].integer(1, most), extents[1].integer(1, most)};
}

}  // namespace

void check_quantization(const Json& config) {
  const std::optional<Json> settings = quantization_in(config);
  if (!settings) return;
  const std::string_view method = settings->string_or("quant_method", "");
  if (method == "mxfp4") return;
  if (method != "fp8") {
    settings->reject(
        fmt::format("quantised checkpoints are read if their quant_method is fp8 or mxfp4, not \"{}\"; use "
                    "the unquantised model or a GGUF file",
                    method));
  }
  block_in(*settings);
  if (settings->string_or("expert_dtype", "fp8") != "fp8")
    settings->at("expert_dtype").reject("only fp8 is supported");
}

ScaleBlock fp8_block(const Json& config) {
  std::optional<Json> settings = quantization_in(config);
  if (const auto text = config.find("text_config"); text && !settings) settings = quantization_in(*text);
  if (!settings) fail("F8_E4M3 in blocks, whose size no quantization_config beside it gives");
  return block_in(*settings);
}

}  // namespace ck
