// Llama's layout, for the families that have it too.
#pragma once

#include <cstdint>

#include "model/config/keys.hpp"
#include "model/family.hpp"

namespace ck::families::llama {

/// What sets such a family's config.json apart.
struct Variant {
  int64_t default_vocab_size;
  int64_t default_intermediate_size;
  int64_t default_context_window;
  /// 0 for one to each query head.
  int64_t default_kv_heads = 0;
  /// 0 for the hidden size over the heads.
  int64_t default_head_dim = 0;
  /// 0 for none. Without `layer_types`, it applies from `first_sliding_layer` on.
  int64_t sliding_window = 0;
  int64_t first_sliding_layer = 0;
  /// These have the options, and get the sizes.
  Attention attention;
  Mlp mlp;
};

Decoder read_variant(const Json& config, const Variant& variant);

struct GgufVariant {
  bool interleaved_qk = false;
  bool qk_norm = false;
};

Decoder read_gguf_variant(gguf::Settings& settings, const GgufVariant& variant);

/// `family`, with Llama's tensors and dropout beside its own.
Family with_layout(Family family);

}  // namespace ck::families::llama
