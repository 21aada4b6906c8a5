// What the LFM families share: Llama's layout under other names, with a convolution in most layers.
#pragma once

#include "model/families/llama.hpp"

namespace ck::families::lfm2 {

/// LFM2's defaults.
llama::Variant variant_of();
/// Each layer has attention at first.
Decoder read_variant(const Json& config, const llama::Variant& variant);
/// Gives a convolution to the layers whose type is "conv". Without types, `usually` tells from the number.
void add_convolutions(const Json& config, int64_t default_taps, Decoder& decoder,
                      const std::function<bool(int64_t layer)>& usually);
/// All of LFM2's config but the width of its MLP.
Decoder read_layers(const Json& config, const llama::Variant& variant);

/// A layer with 0 KV heads has a convolution. All have an MLP, and all attention has one RoPE.
Decoder read_gguf(gguf::Settings& settings);
/// All but RoPE.
void write_gguf_layers(gguf::Description& out, std::string_view architecture);

/// `family`, with LFM2's tensors for the parts that it does not name itself.
Family with_layout(Family family);

}  // namespace ck::families::lfm2
