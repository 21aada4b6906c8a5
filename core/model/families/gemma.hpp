// What Gemma 3 and Gemma 4 share.
#pragma once

#include "model/families/llama.hpp"

namespace ck::families::gemma {

/// The defaults that their configs have in common. RoPE is left to the family.
llama::Variant variant_of(const Json& config);
/// Llama's layers, with a norm after each block, a scaled embedding and capped logits.
Decoder read_variant(const Json& config, const llama::Variant& variant);
/// The same from a GGUF file, without RoPE.
Decoder read_gguf_variant(gguf::Settings& settings, bool two_way = false);
/// The reverse, with the RoPE of full layers.
void write_gguf_variant(gguf::Description& out, std::string_view architecture);

inline constexpr gguf::RopeKeys full_rope_keys{.default_theta = 1e6};
inline constexpr gguf::RopeKeys sliding_rope_keys{.theta = "rope.freq_base_swa", .scaled = false};

inline constexpr Part norm_parts[] = {
    {"attention_post_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.post_attention_norm"},
    {"mlp_norm", "model.layers.{}.pre_feedforward_layernorm", "blk.{}.ffn_norm"},
    {"mlp_post_norm", "model.layers.{}.post_feedforward_layernorm", "blk.{}.post_ffw_norm"},
};

}  // namespace ck::families::gemma
