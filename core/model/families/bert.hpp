// BERT's layout, for the families that have it too.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/config/keys.hpp"
#include "model/family.hpp"
#include "model/gguf/description.hpp"

namespace ck::families::bert {

/// A norm follows each sum, and none comes before a block.
inline constexpr NormPlacement norms{.before_mixer = false, .before_feed_forward = false, .after_sums = true};

/// Two-way attention whose heads share the hidden size. `hidden_size` must be a multiple of `heads`.
Attention attention_of(const Json& config, int64_t heads, int64_t hidden_size);
Decoder read_variant(const Json& config, int64_t default_vocab_size);
/// With no layers and no positions yet.
Decoder read_gguf_embedding(gguf::Settings& settings,
                            const char* epsilon_key = "attention.layer_norm_epsilon");
/// As BERT's own architecture, whose table of positions has no rows before the first.
void write_gguf(gguf::Description& out);
/// The first row, through a dense layer with tanh.
Readout read_classifier(const Json& config, const Decoder& model, int64_t labels);
/// `family`, with BERT's tensors for the parts that it does not name itself.
Family with_layout(Family family);

}  // namespace ck::families::bert
