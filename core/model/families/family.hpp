// Each family's reader of config.json, and what they share. Defaults are those of transformers' classes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/decoder.hpp"
#include "support/json.hpp"

namespace ck {

Decoder read_gpt2(const Json& config);
Decoder read_llama(const Json& config);
Decoder read_mistral(const Json& config);
Decoder read_qwen2(const Json& config);
Decoder read_qwen3(const Json& config);

inline constexpr int64_t max_layers = 4096;
inline constexpr int64_t max_width = int64_t{1} << 24;
inline constexpr int64_t max_head_dim = int64_t{1} << 16;
inline constexpr int64_t max_positions = (int64_t{1} << 31) - 1;

/// A whole number from 1 to `max`.
int64_t read_size(const Json& config, std::string_view key, int64_t fallback, int64_t max = max_width);
/// For keys where null differs from absence: it gives 0.
int64_t read_nullable_size(const Json& config, std::string_view key, int64_t fallback, int64_t max);
double read_epsilon(const Json& config, std::string_view key, double fallback);
/// As the `activation` op names it.
std::string read_activation(const Json& config, std::string_view key, std::string_view fallback);
/// Sets the decoder's RoPE, and extends its window to match. Needs its head_dim, context_window and layers.
void read_rope(const Json& config, Decoder& decoder);

/// What sets apart the families that have Llama's layout.
struct LlamaVariant {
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
};

PartNames llama_parts();
/// Leaves out the biases.
Decoder read_llama_variant(const Json& config, const LlamaVariant& variant);
LlamaVariant qwen_variant(const Json& config);

}  // namespace ck
