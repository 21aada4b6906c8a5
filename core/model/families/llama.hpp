// Llama's layout, for the families that have it too.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/config/keys.hpp"
#include "model/family.hpp"
#include "model/gguf/description.hpp"

namespace ck::families::llama {

/// What sets such a family's config.json apart.
struct Variant {
  int64_t default_vocab_size;
  int64_t default_intermediate_size;
  int64_t default_context_window;
  int64_t default_hidden_size = 4096;
  int64_t default_layers = 32;
  int64_t default_heads = 32;
  /// 0 for one to each query head.
  int64_t default_kv_heads = 0;
  /// 0 for the hidden size over the heads.
  int64_t default_head_dim = 0;
  double default_epsilon = 1e-6;
  bool tied_by_default = false;
  std::string_view activation_key = "hidden_act";
  std::string_view default_activation = "silu";
  /// 0 for none. Without `layer_types`, it applies from `first_sliding_layer` on, but not to the last of
  /// each `full_period` layers.
  int64_t sliding_window = 0;
  int64_t first_sliding_layer = 0;
  int64_t full_period = 0;
  /// Further entries of `layer_types`. They get full attention, which the family may then replace.
  std::vector<std::string_view> other_layer_types;
  /// Empty if the family sees to RoPE itself.
  std::optional<RopeOptions> rope = RopeOptions();
  /// These have the options, and get the sizes.
  Attention attention;
  Mlp mlp;
};

Decoder read_variant(const Json& config, const Variant& variant);

struct GgufVariant {
  bool interleaved_qk = false;
  bool qk_norm = false;
  gguf::RopeKeys rope;
};

/// A layer that has a router gets experts.
Decoder read_gguf_variant(gguf::Settings& settings, const GgufVariant& variant);
void write_gguf_variant(gguf::Description& out, std::string_view architecture);
/// As Llama's own architecture.
void write_gguf(gguf::Description& out);

/// One linear map of the last row.
Readout read_classifier(const Json& config, const Decoder& model, int64_t labels);

/// `family`, with Llama's dropout, and with Llama's tensors for the parts that it does not name itself.
Family with_layout(Family family);

/// Parts that many families name alike.
inline constexpr Part qk_norm_parts[] = {
    {"q_norm", "model.layers.{}.self_attn.q_norm", "blk.{}.attn_q_norm"},
    {"k_norm", "model.layers.{}.self_attn.k_norm", "blk.{}.attn_k_norm"},
};
/// For a family whose models can be encoders.
inline constexpr Part readout_parts[] = {
    {"classifier", "score", "cls.output"},
    {.name = "dense_2", .gguf = "dense_2"},
    {.name = "dense_3", .gguf = "dense_3"},
};
/// As transformers holds experts in memory, and as GGUF files do.
inline constexpr Part expert_parts[] = {
    {"router", "model.layers.{}.mlp.gate", "blk.{}.ffn_gate_inp"},
    {"expert_gate", "model.layers.{}.mlp.experts.{}.gate_proj", "blk.{}.ffn_gate_exps"},
    {"expert_up", "model.layers.{}.mlp.experts.{}.up_proj", "blk.{}.ffn_up_exps"},
    {.name = "expert_gate_up",
     .safetensors = "model.layers.{}.mlp.experts.gate_up_proj",
     .gguf = "blk.{}.ffn_gate_up_exps",
     .holder = Holder::parameter},
    {"expert_down", "model.layers.{}.mlp.experts.{}.down_proj", "blk.{}.ffn_down_exps"},
    {.name = "expert_down",
     .safetensors = "model.layers.{}.mlp.experts.down_proj",
     .holder = Holder::parameter},
};

/// The rows of all these lists.
template <class... Lists>
std::vector<Part> joined(const Lists&... lists) {
  std::vector<Part> parts;
  (parts.insert(parts.end(), std::begin(lists), std::end(lists)), ...);
  return parts;
}

}  // namespace ck::families::llama
