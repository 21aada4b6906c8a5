#include "dialect/document.hpp"

#include <cmath>
#include <unordered_map>
#include <utility>

#include "support/arithmetic.hpp"

namespace ck::dialect {
namespace {

using BuffersByName = std::unordered_map<std::string_view, const Buffer*>;

struct Block {
  int64_t elements;
  int64_t bytes;
};

// In the order of CKDataType.
constexpr std::array<Block, CK_DT_COUNT> blocks{{{1, 4},
                                                 {1, 2},
                                                 {1, 2},
                                                 {1, 1},
                                                 {2, 1},
                                                 {32, 18},
                                                 {32, 20},
                                                 {256, 144},
                                                 {256, 210},
                                                 {32, 34},
                                                 {256, 292},
                                                 {32, 22},
                                                 {32, 24},
                                                 {256, 176}}};

void settle_alias(Buffer& alias, const BuffersByName& earlier) {
  const auto target = earlier.find(alias.alias_of);
  if (target == earlier.end()) {
    fail("buffer '{}': it aliases '{}', which is not an earlier buffer", alias.name, alias.alias_of);
  }
  alias.dtype = target->second->dtype;
}

void check_node(const Node& node, const CKModelConfig& config, const BuffersByName& buffers) {
  if (node.op.empty()) fail("it has no op");
  if (node.layer >= config.num_layers) {
    fail("it is in layer {}, but config.num_layers is {}", node.layer, config.num_layers);
  }
  for (const auto& [arg, buffer] : node.bindings) {
    if (!buffer.empty() && !buffers.contains(buffer)) {
      fail("it binds '{}' to '{}', but there is no such buffer", arg, buffer);
    }
  }
}

}  // namespace

const Buffer* Document::find(std::string_view name) const {
  const auto found = std::ranges::find(buffers, name, &Buffer::name);
  return found == buffers.end() ? nullptr : &*found;
}

Buffer* Document::find(std::string_view name) { return const_cast<Buffer*>(std::as_const(*this).find(name)); }

int64_t extent_of(const Axis& axis, const CKModelConfig& config, int64_t tokens) {
  const auto aligned = [](int64_t value) { return round_up(value, 16); };
  const int head_dim = config.hidden_size / config.num_heads;
  const std::array<int64_t, CK_DIM_END> values{tokens,
                                               config.hidden_size,
                                               aligned(config.hidden_size),
                                               head_dim,
                                               aligned(head_dim),
                                               config.num_heads,
                                               config.num_kv_heads,
                                               aligned(config.context_window),
                                               config.intermediate_size,
                                               aligned(config.intermediate_size),
                                               config.vocab_size};
  return values.at(axis.dim) * axis.mult / axis.div;
}

double bytes_of(const Buffer& buffer, const CKModelConfig& config) {
  const Block& block = blocks.at(buffer.dtype);
  double bytes = static_cast<double>(block.bytes) / static_cast<double>(block.elements);
  for (const Axis& axis : buffer.shape)
    bytes *= static_cast<double>(extent_of(axis, config, config.context_window));
  return bytes;
}

bool is_kept(const Node& node, const CKModelConfig& config, std::string_view mode) {
  std::string condition = node.condition;
  std::erase(condition, ' ');
  if (condition == "rope_theta>0") return config.rope_theta > 0;
  if (condition == "training_enabled" || condition == "backward_only") return mode == "backward";
  if (condition == "inference_only") return mode != "backward";
  if (condition == "prefill_only") return mode == "prefill";
  if (condition == "decode_only") return mode == "decode";
  constexpr std::string_view comparison = "mode==";
  return !condition.starts_with(comparison) || condition.substr(comparison.size()) == mode;
}

void check_config(const CKModelConfig& config) {
  for (const auto& [key, member, min, max] : size_fields) {
    if (config.*member < min || config.*member > max) {
      fail("config.{}: {} is outside the range {} to {}", key, config.*member, min, max);
    }
  }
  if (config.num_heads > config.hidden_size) fail("config.num_attention_heads is more than hidden_size");
  if (config.num_kv_heads > config.num_heads) fail("config.num_kv_heads is more than num_attention_heads");
  if (!std::isfinite(config.rms_norm_eps) || config.rms_norm_eps < 0) {
    fail("config.rms_norm_eps must be a finite fp32 number, and not negative");
  }
  if (!std::isfinite(config.rope_theta)) fail("config.rope_theta must be a finite fp32 number");
}

void settle(Document& document) {
  check_config(document.config);
  BuffersByName buffers;
  for (Buffer& buffer : document.buffers) {
    if (buffer.name.empty()) fail("buffers[{}]: it has no name", buffers.size());
    if (!buffer.alias_of.empty()) settle_alias(buffer, buffers);
    if (!buffers.emplace(buffer.name, &buffer).second) fail("buffer '{}' is declared twice", buffer.name);
  }
  for (size_t i = 0; i < document.nodes.size(); ++i) {
    about(fmt::format("nodes[{}]", i), [&] { check_node(document.nodes[i], document.config, buffers); });
  }
}

void check_blocks(const Document& document) {
  const CKModelConfig& config = document.config;
  for (const Buffer& buffer : document.buffers) {
    const int64_t row =
        buffer.shape.empty() ? 1 : extent_of(buffer.shape.back(), config, config.context_window);
    if (row % blocks.at(buffer.dtype).elements != 0) {
      fail("buffer '{}': its rows of {} are not whole {} blocks of {}", buffer.name, row,
           dtypes[buffer.dtype], blocks.at(buffer.dtype).elements);
    }
  }
}

}  // namespace ck::dialect
