// Qwen3.5's layout, which Qwen4 builds on.
#pragma once

#include "model/families/llama.hpp"

namespace ck::families::qwen3_5 {

/// With the defaults of the dense model, or of the one with experts.
llama::Variant variant_of(const Json& config, bool with_experts);
/// Layers of type "linear_attention" get the delta rule.
Decoder read_hybrid(const Json& config, const llama::Variant& variant);
/// Gives every layer experts and a shared one.
void read_experts(const Json& config, int64_t default_count, int64_t default_chosen, Decoder& decoder);
Decoder read_gguf(gguf::Settings& settings);
void write_gguf_variant(gguf::Description& out, std::string_view architecture);

/// `family`, with Qwen3.5's tensors for the parts that it does not name itself.
Family with_layout(Family family);

}  // namespace ck::families::qwen3_5
